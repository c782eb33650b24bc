// SPDX-License-Identifier: GPL-2.0-only
/* Turn zcio= into reserved ranges of RAM, or refuse it with one line. */

#define pr_fmt(fmt) "zcio: " fmt

#include <linux/memblock.h>
#include <linux/numa_memblks.h>
#include <linux/sizes.h>
#include <asm/dma.h>
#include <asm/numa.h>

#include "internal.h"
#include "option.h"

/* What stays private: this much, and a quarter of the memory. */
#define MIN_PRIVATE	SZ_128M
/* The ISA DMA zone is too scarce to give away. */
#define LOWEST_BASE	PFN_PHYS(MAX_DMA_PFN)

#define MIB(bytes)	((u64)(bytes) >> 20)

struct zcio_range zcio_ranges[ZCIO_MAX_RANGES] __ro_after_init;
unsigned int zcio_nr_ranges __ro_after_init;

static char *option_text __initdata = "off";

static int __init save_option(char *text)
{
	option_text = text;
	return 0;
}
early_param("zcio", save_option);

char zcio_refusal[160] __ro_after_init;

bool __init zcio_refuse(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vscnprintf(zcio_refusal, sizeof(zcio_refusal), format, args);
	va_end(args);

	pr_err("off: %s\n", zcio_refusal);
	return false;
}

static u64 __init overlap(u64 start, u64 end, u64 low, u64 high)
{
	return clamp(end, low, high) - clamp(start, low, high);
}

static u64 __init ram_between(u64 low, u64 high)
{
	phys_addr_t start, end;
	u64 i, sum = 0;

	for_each_mem_range(i, &start, &end)
		sum += overlap(start, end, low, high);
	return sum;
}

static bool __init leaves_enough(u64 pool, u64 limit, const char *where)
{
	u64 ram = ram_between(0, limit);
	u64 needed = max_t(u64, MIN_PRIVATE, ram / 4);

	if (!pool || pool + needed <= ram)
		return true;

	return zcio_refuse("%llu MiB leaves too little memory: keep %llu of the %llu MiB%s",
			   MIB(pool), MIB(needed), MIB(ram), where);
}

static bool __init leaves_enough_low_memory(void)
{
	const struct zcio_range *range;
	u64 low = 0;

	for_each_zcio_range(range)
		low += overlap(range->start, range->start + range->size,
			       0, SZ_4G);

	/* The bounce buffer, which all other I/O still needs, lives there. */
	return leaves_enough(low, SZ_4G, " below 4 GiB");
}

static void __init note_range(u64 start, u64 size)
{
	zcio_ranges[zcio_nr_ranges].start = start;
	zcio_ranges[zcio_nr_ranges++].size = size;
}

static const char * __init range_fault(u64 base, u64 size)
{
	const struct zcio_range *other;

	for_each_zcio_range(other)
		if (overlap(base, base + size,
			    other->start, other->start + other->size))
			return "overlaps another range";

	if (ram_between(base, base + size) != size)
		return "is outside RAM";
	if (!IS_ALIGNED(base | size, ZCIO_ALIGN))
		return "is not aligned to 4 MiB";
	if (base < LOWEST_BASE)
		return "starts below 16 MiB";
	if (memblock_is_region_reserved(base, size))
		return "overlaps the kernel, the initrd or other reserved memory";
	return NULL;
}

static bool __init reserve_at(u64 base, u64 size)
{
	const char *fault = range_fault(base, size);

	if (fault || memblock_reserve(base, size))
		return zcio_refuse("range %#llx-%#llx %s", base, base + size - 1,
				   fault ?: "cannot be reserved");

	note_range(base, size);
	return true;
}

static bool __init reserve_piece(const struct numa_meminfo *mi, int nid,
				 u64 size)
{
	/* Search from the top, to spare low memory. */
	for (int i = mi->nr_blks - 1; i >= 0; i--) {
		const struct numa_memblk *block = &mi->blk[i];
		u64 start = max_t(u64, block->start, LOWEST_BASE);

		if (block->nid != nid || start >= block->end)
			continue;

		start = memblock_phys_alloc_range(size, ZCIO_ALIGN, start,
						  block->end);
		if (start) {
			note_range(start, size);
			return true;
		}
	}
	return false;
}

/* Take several pieces if need be, since KASLR may have split the only large gap. */
static bool __init reserve_on_node(const struct numa_meminfo *mi, int nid,
				   u64 size)
{
	u64 left = size, piece = size;

	while (left && piece && zcio_nr_ranges < ZCIO_MAX_RANGES) {
		piece = min(piece, left);
		if (reserve_piece(mi, nid, piece))
			left -= piece;
		else
			piece = round_down(piece / 2, ZCIO_ALIGN);
	}
	return !left ||
	       zcio_refuse("node %d has no %llu MiB of free memory in large pieces",
			   nid, MIB(size));
}

/* The nodes with both memory and CPUs. Without an SRAT, CPUs go to every node. */
static void __init find_homes(const struct numa_meminfo *mi, nodemask_t *homes)
{
	nodemask_t with_cpus = NODE_MASK_NONE;

	nodes_clear(*homes);
	for (int i = 0; i < mi->nr_blks; i++)
		node_set(mi->blk[i].nid, *homes);

	for (int apicid = 0; apicid < MAX_LOCAL_APIC; apicid++)
		if (__apicid_to_node[apicid] != NUMA_NO_NODE)
			node_set(__apicid_to_node[apicid], with_cpus);

	if (nodes_intersects(*homes, with_cpus))
		nodes_and(*homes, *homes, with_cpus);
}

static bool __init reserve_spread(const struct numa_meminfo *mi, u64 size)
{
	u64 blocks = DIV_ROUND_UP(size, ZCIO_ALIGN), parts;
	nodemask_t homes;
	int nid;

	find_homes(mi, &homes);
	parts = min3(blocks, (u64)nodes_weight(homes), (u64)ZCIO_MAX_RANGES);

	for_each_node_mask(nid, homes) {
		u64 share = DIV_ROUND_UP(blocks, parts);

		if (!reserve_on_node(mi, nid, share * ZCIO_ALIGN))
			return false;
		blocks -= share;
		if (!--parts)
			break;
	}
	return true;
}

static bool __init reserve(const struct numa_meminfo *mi,
			   const struct zcio_option *option)
{
	u64 total = 0;

	for (int i = 0; i < option->count; i++) {
		if (option->entry[i].size < ZCIO_ALIGN)
			return zcio_refuse("%llu bytes is too small: the minimum is %llu MiB",
					   option->entry[i].size, MIB(ZCIO_ALIGN));
		total += option->entry[i].size;
	}
	if (!leaves_enough(total, PHYS_ADDR_MAX, ""))
		return false;

	if (!option->placed)
		return reserve_spread(mi, total);

	for (int i = 0; i < option->count; i++)
		if (!reserve_at(option->entry[i].base, option->entry[i].size))
			return false;
	return true;
}

void __init zcio_release_ranges(void)
{
	const struct zcio_range *range;

	for_each_zcio_range(range)
		memblock_phys_free(range->start, range->size);
	zcio_nr_ranges = 0;
}

/* Fills in zcio_ranges[], except the node numbers. Returns false if ZCIO is off. */
bool __init zcio_place_ranges(const struct numa_meminfo *mi)
{
	struct zcio_option option;
	const char *fault;

	fault = zcio_parse_option(option_text, &option);
	if (fault)
		return zcio_refuse("zcio=%.60s is malformed: %s",
				   option_text ?: "", fault);
	if (!option.count)
		return false;

	/* Poisoning reads free pages back, and debug_pagealloc remaps them. */
	if (page_poisoning_enabled() || debug_pagealloc_enabled())
		return zcio_refuse("page_poison and debug_pagealloc cannot check shared memory");

	if (reserve(mi, &option) && leaves_enough_low_memory())
		return true;

	zcio_release_ranges();
	return false;
}
