// SPDX-License-Identifier: GPL-2.0-only
/* Refuse memory hotplug that would turn the pool into ordinary memory (I1). */

#define pr_fmt(fmt) "zcio: " fmt

#include <linux/memory.h>

#include "internal.h"

static bool touches_pool(const struct memory_notify *change)
{
	phys_addr_t start = PFN_PHYS(change->start_pfn);
	phys_addr_t end = start + PFN_PHYS(change->nr_pages);
	const struct zcio_range *range;

	/* Onlining memory on a node with none puts the node in N_MEMORY. */
	if (node_is_zcio(pfn_to_nid(change->start_pfn)))
		return true;

	for_each_zcio_range(range)
		if (start < range->start + range->size && range->start < end)
			return true;
	return false;
}

static int memory_changing(struct notifier_block *block, unsigned long action,
			   void *change)
{
	if ((action != MEM_GOING_ONLINE && action != MEM_GOING_OFFLINE) ||
	    !touches_pool(change) || !zcio_defended(ZCIO_DEFENCE_HOTPLUG))
		return NOTIFY_OK;

	pr_notice_ratelimited("memory hotplug is refused on a node of the pool\n");
	return notifier_from_errno(-EPERM);
}

static int __init zcio_hotplug_init(void)
{
	if (zcio_nr_ranges)
		hotplug_memory_notifier(memory_changing, INT_MAX);
	return 0;
}
core_initcall(zcio_hotplug_init);
