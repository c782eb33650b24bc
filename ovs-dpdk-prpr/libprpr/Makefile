# SPDX-License-Identifier: BSD-3-Clause
# Builds libprpr against the DPDK that pkg-config finds.
#
#   make                                 the shared and static libraries, and libprpr.pc
#   make static CC=clang CFLAGS=... PIC= only libprpr.a, for linking into a program
#   make install DESTDIR=... LIBDIR=...
#
# Everything is written to the directory O. Objects do not depend on their flags, so give each set
# of flags a directory of its own.

O := build
VERSION := 0
LIBDIR := /usr/lib
PIC := -fPIC
CFLAGS ?= -O2 -g

include sources.mk

SONAME := libprpr.so.0
FILES := $(libprpr_sources:\%D\%/%=%)
PUBLIC_HEADERS := $(filter include/%,$(FILES))
OBJECTS := $(patsubst src/%.c,$(O)/%.o,$(filter %.c,$(FILES)))
DPDK := $(patsubst -I%,-isystem%,$(shell pkg-config --cflags libdpdk))
FLAGS := -D_GNU_SOURCE $(PIC) -fvisibility=hidden -include $(O)/exported.h -Iinclude $(DPDK)

.PHONY: all static install
all: static $(O)/$(SONAME) $(O)/libprpr.pc
static: $(O)/libprpr.a

$(O):
	mkdir -p $@

# Only what the public headers declare is exported.
$(O)/exported.h: $(PUBLIC_HEADERS) | $(O)
	{ echo '#pragma GCC visibility push(default)'; \
	  printf '#include "%s"\n' $(^:include/%=%); \
	  echo '#pragma GCC visibility pop'; } >$@

$(O)/%.o: src/%.c $(filter %.h,$(FILES)) $(O)/exported.h
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# The library calls nothing in librte_mbuf, but it depends on that version's struct rte_mbuf.
$(O)/$(SONAME): $(OBJECTS)
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(SONAME),-z,defs -o $@ $^ -Wl,--no-as-needed -lrte_mbuf

$(O)/libprpr.a: $(OBJECTS)
	$(AR) rcs $@ $^

$(O)/libprpr.pc: | $(O)
	printf '%s\n' 'Name: libprpr' 'Description: TCP reassembly for DPDK switches' \
		'Version: $(VERSION)' 'Requires: libdpdk' 'Libs: -lprpr' >$@

install: all
	install -D -m 644 -t $(DESTDIR)/usr/include/prpr $(PUBLIC_HEADERS)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(O)/$(SONAME) $(O)/libprpr.a
	install -D -m 644 -t $(DESTDIR)$(LIBDIR)/pkgconfig $(O)/libprpr.pc
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libprpr.so
