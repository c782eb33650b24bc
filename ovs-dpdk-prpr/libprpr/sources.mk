# SPDX-License-Identifier: BSD-3-Clause
# libprpr's files. Both its own Makefile and OVS's automake include this list. Automake replaces
# the prefix of each name with this file's directory, and the Makefile strips it.

libprpr_sources = \
	%D%/include/prpr/channel.h \
	%D%/include/prpr/engine.h \
	%D%/include/prpr/irq.h \
	%D%/include/prpr/ring.h \
	%D%/include/prpr/rules.h \
	%D%/src/bypass.c \
	%D%/src/channel.c \
	%D%/src/checksum.c \
	%D%/src/checksum.h \
	%D%/src/engine.c \
	%D%/src/finish.c \
	%D%/src/flood.h \
	%D%/src/frame.c \
	%D%/src/irq.c \
	%D%/src/match.h \
	%D%/src/merge.c \
	%D%/src/parse.h \
	%D%/src/predict.c \
	%D%/src/prefetch.h \
	%D%/src/ring.c \
	%D%/src/rules.c \
	%D%/src/run.h \
	%D%/src/state.h \
	%D%/src/table.c \
	%D%/src/table.h \
	%D%/src/verify.h \
	%D%/src/wire.h
