# SPDX-License-Identifier: Apache-2.0

include lib/libprpr/sources.mk

AM_CPPFLAGS += -I $(top_srcdir)/lib/libprpr/include

lib_libopenvswitch_la_SOURCES += \
	lib/dpdk-prpr.c \
	lib/dpdk-prpr.h \
	lib/dpdk-prpr-channel.c \
	lib/dpdk-prpr-channel.h \
	lib/dpdk-prpr-counters.h \
	lib/dpdk-prpr-deadline.c \
	lib/dpdk-prpr-deadline.h \
	lib/dpdk-prpr-frames.h \
	lib/dpdk-prpr-irq.c \
	lib/dpdk-prpr-irq.h \
	lib/dpdk-prpr-lock.h \
	lib/dpdk-prpr-options.c \
	lib/dpdk-prpr-options.h \
	lib/dpdk-prpr-port.h \
	lib/dpdk-prpr-prefetch.c \
	lib/dpdk-prpr-prefetch.h \
	lib/dpdk-prpr-recv.c \
	lib/dpdk-prpr-ring.h \
	lib/dpdk-prpr-send.c \
	lib/dpdk-prpr-send.h \
	lib/dpdk-prpr-show.c \
	lib/dpdk-prpr-show.h \
	$(libprpr_sources)
