/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _MM_ZCIO_INTERNAL_H
#define _MM_ZCIO_INTERNAL_H

#include <linux/zcio.h>
#include <linux/zcio_option.h>

/* No buddy block or pageblock may span two nodes. */
#define ZCIO_ALIGN	((u64)MAX_ORDER_NR_PAGES << PAGE_SHIFT)

struct zcio_range {
	phys_addr_t start;
	phys_addr_t size;
	/* Its own node, and the node that it was cut from. */
	int nid;
	int home;
};

extern struct zcio_range zcio_ranges[ZCIO_MAX_RANGES];
extern unsigned int zcio_nr_ranges;

#define for_each_zcio_range(range)	\
	for (range = zcio_ranges; range < zcio_ranges + zcio_nr_ranges; range++)

/* place.c */
bool zcio_place_ranges(const struct numa_meminfo *mi);
void zcio_release_ranges(void);

/* Log why ZCIO is off, and keep the reason in zcio_refusal. Returns false. */
__printf(1, 2) bool zcio_refuse(const char *format, ...);
extern char zcio_refusal[];

/* pool.c: pages that have been given out. */
struct zcio_usage {
	atomic_long_t receive;
	atomic_long_t send;
	/* The highest sum of the two so far. Racing updates may lose a few pages. */
	unsigned long peak;
};

extern struct zcio_usage zcio_usage;

static inline unsigned long zcio_pages_in_use(void)
{
	return atomic_long_read(&zcio_usage.receive) + atomic_long_read(&zcio_usage.send);
}

void zcio_open_pool(void);

/* share.c: conversion is slow, so it goes by huge pages and reschedules. */
#define ZCIO_SHARE_STEP	PMD_SIZE

/* What the hardware does. Tests supply their own. */
struct zcio_share_ops {
	void (*accept)(phys_addr_t start, unsigned long size);
	int (*decrypt)(unsigned long address, int pages);
};

int zcio_share_memory(const struct zcio_share_ops *ops, phys_addr_t start,
		      phys_addr_t size);

/* stats.c */
struct kobject;
int zcio_add_stats(struct kobject *kobj);

#endif /* _MM_ZCIO_INTERNAL_H */
