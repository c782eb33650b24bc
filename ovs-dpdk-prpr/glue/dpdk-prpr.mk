# SPDX-License-Identifier: Apache-2.0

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
	lib/libprpr/include/prpr/channel.h \
	lib/libprpr/include/prpr/engine.h \
	lib/libprpr/include/prpr/irq.h \
	lib/libprpr/include/prpr/ring.h \
	lib/libprpr/include/prpr/rules.h \
	lib/libprpr/src/bypass.c \
	lib/libprpr/src/channel.c \
	lib/libprpr/src/checksum.c \
	lib/libprpr/src/checksum.h \
	lib/libprpr/src/engine.c \
	lib/libprpr/src/finish.c \
	lib/libprpr/src/flood.h \
	lib/libprpr/src/frame.c \
	lib/libprpr/src/irq.c \
	lib/libprpr/src/match.h \
	lib/libprpr/src/merge.c \
	lib/libprpr/src/parse.h \
	lib/libprpr/src/predict.c \
	lib/libprpr/src/prefetch.h \
	lib/libprpr/src/ring.c \
	lib/libprpr/src/rules.c \
	lib/libprpr/src/run.h \
	lib/libprpr/src/state.h \
	lib/libprpr/src/table.c \
	lib/libprpr/src/table.h \
	lib/libprpr/src/verify.h \
	lib/libprpr/src/wire.h
