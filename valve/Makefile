# SPDX-License-Identifier: BSD-3-Clause
# Builds the valve against the DPDK and the OpenSSL that pkg-config finds.
#
#   make                        the DPDK program, bifrost-valve-datapath
#   make library CC=... O=...   only libvalve.a, which needs no DPDK
#   make install DESTDIR=...
#
# Everything is written to the directory O. Objects do not depend on their flags, so give each set
# of flags a directory of its own.

O := build
LIBPRPR := ../ovs-dpdk-prpr/libprpr
# A packet passes through many small files, and -flto saves a twentieth of its cycles.
CFLAGS ?= -O2 -g -flto=auto

HEADERS := $(wildcard libvalve/include/valve/*.h libvalve/src/*.h datapath/*.h)
LIBRARY := $(patsubst %.c,$(O)/%.o,$(wildcard libvalve/src/*.c))
DATAPATH := $(patsubst %.c,$(O)/%.o,$(wildcard datapath/*.c))
FLAGS := -D_GNU_SOURCE -Ilibvalve/include
INSTALLED := $(DESTDIR)/usr/lib/bifrost-valve

.PHONY: all library install
all: $(O)/bifrost-valve-datapath
library: $(O)/libvalve.a

$(O)/%.o: %.c $(HEADERS)
	mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(DATAPATH): FLAGS += -I$(LIBPRPR)/include
$(DATAPATH): FLAGS += $(patsubst -I%,-isystem%,$(shell pkg-config --cflags libdpdk))

$(O)/libvalve.a: $(LIBRARY)
	$(AR) rcs $@ $^

PRPR_ARCHIVE = $(abspath $(O))/libprpr/libprpr.a
$(abspath $(O))/libprpr/libprpr.a: $(wildcard $(LIBPRPR)/src/* $(LIBPRPR)/include/prpr/*)
	$(MAKE) -C $(LIBPRPR) static O=$(@D) CFLAGS='$(CFLAGS)'

$(O)/bifrost-valve-datapath: $(DATAPATH) $(O)/libvalve.a $(PRPR_ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs libdpdk openssl)

install: all
	install -D -t $(INSTALLED) bifrost-valve $(O)/bifrost-valve-datapath
	install -D -m 644 -t $(INSTALLED)/bifrost_valve bifrost_valve/*.py
