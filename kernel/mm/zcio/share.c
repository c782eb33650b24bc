// SPDX-License-Identifier: GPL-2.0-only
/* Share the reserved ranges with the host, and release their pages. */

#define pr_fmt(fmt) "zcio: " fmt

#include <linux/cc_platform.h>
#include <linux/io.h>
#include <linux/ioport.h>
#include <linux/panic.h>
#include <linux/sched.h>
#include <linux/set_memory.h>

#include "compat.h"
#include "internal.h"

static struct resource resources[ZCIO_MAX_RANGES];

/*
 * Reserving memory does not accept it, and only accepted memory can be
 * converted. It is wiped before, because it may hold what the firmware or an
 * earlier kernel left, and again after, because its key has changed.
 */
int zcio_share_memory(const struct zcio_share_ops *ops, phys_addr_t start,
		      phys_addr_t size)
{
	for (phys_addr_t done = 0; done < size; done += ZCIO_SHARE_STEP) {
		size_t step = min_t(phys_addr_t, size - done, ZCIO_SHARE_STEP);
		void *address = phys_to_virt(start + done);
		int err;

		ops->accept(start + done, step);
		memset(address, 0, step);
		err = ops->decrypt((unsigned long)address, step >> PAGE_SHIFT);
		if (err)
			return err;
		memset(address, 0, step);
		cond_resched();
	}
	return 0;
}

static void __init release_range(const struct zcio_range *range)
{
	struct resource *resource = &resources[range - zcio_ranges];

	/* The pool is not for general use, so it is not added to totalram_pages(). */
	for (phys_addr_t done = 0; done < range->size; done += ZCIO_ALIGN)
		__free_pages_core(pfn_to_page(PHYS_PFN(range->start + done)),
				  MAX_PAGE_ORDER, MEMINIT_EARLY);

	*resource = DEFINE_RES_NAMED(range->start, range->size, "ZCIO shared pool",
				     IORESOURCE_SYSTEM_RAM | IORESOURCE_BUSY);
	WARN_ON(insert_resource(&iomem_resource, resource));

	pr_info("node %d: %llu MiB at %pa, beside node %d\n", range->nid,
		(u64)range->size >> 20, &range->start, range->home);
}

static int __init zcio_share_init(void)
{
	static const struct zcio_share_ops ops __initconst = {
		.accept = accept_memory,
		.decrypt = set_memory_decrypted,
	};
	const struct zcio_range *range;

	if (IS_ENABLED(CONFIG_ZCIO_TEST_SWITCHES) || IS_ENABLED(CONFIG_ZCIO_TEST_NO_OTTR)) {
		pr_warn("this is a test kernel: its defences are off, or can be switched off\n");
		add_taint(TAINT_TEST, LOCKDEP_STILL_OK);
	}
	if (!zcio_nr_ranges)
		return 0;

	for_each_zcio_range(range) {
		int err = zcio_share_memory(&ops, range->start, range->size);

		/* Nobody knows which pages are shared now, so all stay reserved. */
		if (err) {
			zcio_refuse("cannot share the range at %pa (error %d); the pool is lost",
				    &range->start, err);
			return 0;
		}
	}

	for_each_zcio_range(range)
		release_range(range);
	zcio_open_pool();

	pr_info("on%s\n", cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT) ? "" :
		", but this guest's memory is not encrypted");
	return 0;
}

/* This must run before the per-CPU page lists are sized, and before any driver. */
core_initcall(zcio_share_init);
