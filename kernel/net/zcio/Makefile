# SPDX-License-Identifier: GPL-2.0-only

obj-y := acks.o backstop.o egress.o frags.o gate.o hooks.o parse.o
obj-y += reclaim.o records.o ring.o route.o sender.o slots.o taps.o
obj-$(CONFIG_PROC_FS) += proc.o
obj-$(CONFIG_PRPR_GUEST) += prpr_guest/
obj-$(CONFIG_ZCIO_TEST_SWITCHES) += test_knobs.o
obj-$(CONFIG_ZCIO_KUNIT_TEST) += acks_test.o parse_test.o
