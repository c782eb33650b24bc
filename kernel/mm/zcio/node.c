// SPDX-License-Identifier: GPL-2.0-only
/* Make each range a NUMA node of its own, beside the node that it is cut from. */

#include <linux/memblock.h>
#include <linux/numa_memblks.h>
#include <linux/topology.h>
#include <asm/numa.h>

#include "internal.h"

nodemask_t zcio_nodes __ro_after_init;

static struct numa_memblk * __init covering_block(struct numa_meminfo *mi,
						  const struct zcio_range *range)
{
	for (int i = 0; i < mi->nr_blks; i++)
		if (mi->blk[i].start <= range->start &&
		    range->start + range->size <= mi->blk[i].end)
			return &mi->blk[i];
	return NULL;
}

static int __init count_nodes(const struct numa_meminfo *mi)
{
	int count = 0, nid;

	for_each_node_mask(nid, numa_nodes_parsed)
		count = nid + 1;
	for (int i = 0; i < mi->nr_blks; i++)
		count = max(count, mi->blk[i].nid + 1);
	return count;
}

static u64 __init bytes_left_on_node(const struct numa_meminfo *mi, int nid)
{
	const struct zcio_range *range;
	u64 bytes = 0;

	for (int i = 0; i < mi->nr_blks; i++)
		if (mi->blk[i].nid == nid)
			bytes += mi->blk[i].end - mi->blk[i].start;
	for_each_zcio_range(range)
		if (range->home == nid)
			bytes -= range->size;
	return bytes;
}

/* Every check comes here, before anything is changed. */
static bool __init number_ranges(struct numa_meminfo *mi, int next_nid)
{
	struct zcio_range *range;

	if (next_nid + zcio_nr_ranges > MAX_NUMNODES ||
	    mi->nr_blks + 2 * zcio_nr_ranges > NR_NODE_MEMBLKS)
		return zcio_refuse("too many nodes for CONFIG_NODES_SHIFT");

	for_each_zcio_range(range) {
		const struct numa_memblk *block = covering_block(mi, range);

		if (!block)
			return zcio_refuse("the range at %pa spans two nodes",
					   &range->start);
		range->home = block->nid;
		range->nid = next_nid++;
	}
	for_each_zcio_range(range)
		if (!bytes_left_on_node(mi, range->home))
			return zcio_refuse("it leaves too little memory: none on node %d",
					   range->home);
	return true;
}

static void __init split_block(struct numa_meminfo *mi,
			       const struct zcio_range *range)
{
	struct numa_memblk *block = covering_block(mi, range);
	u64 end = range->start + range->size;

	/* number_ranges() has checked for room. An empty block is ignored. */
	numa_add_memblk(range->nid, range->start, end);
	numa_add_memblk(range->home, end, block->end);
	/*
	 * The home node keeps the original entry, because memory that is added
	 * later without a node goes to the node of the first entry.
	 */
	block->end = range->start;
}

/* The node that @nid was cut from. Any other node is its own home. */
int zcio_home_node(int nid)
{
	const struct zcio_range *range;

	for_each_zcio_range(range)
		if (range->nid == nid)
			return range->home;
	return nid;
}

/*
 * A new node is as far from the others as its home is. It is the nearest to its
 * home, but not at LOCAL_DISTANCE, which means "the same node" to libnuma.
 */
static void __init extend_distances(int real_nodes)
{
	int nodes = real_nodes + zcio_nr_ranges;
	u8 *table = memblock_alloc(nodes * nodes, SMP_CACHE_BYTES);

	if (!table)
		panic("zcio: no memory for the distance table\n");

	for (int from = 0; from < nodes; from++) {
		for (int to = 0; to < nodes; to++) {
			int distance = node_distance(zcio_home_node(from),
						     zcio_home_node(to));

			if (from != to && max(from, to) >= real_nodes)
				distance = max(distance, LOCAL_DISTANCE + 1);
			table[from * nodes + to] = distance;
		}
	}

	numa_reset_distance();
	for (int i = 0; i < nodes * nodes; i++)
		numa_set_distance(i / nodes, i % nodes, table[i]);
	memblock_free(table, nodes * nodes);
}

/**
 * zcio_carve_nodes - reserve the pool and give it its nodes
 * @mi: the layout that is about to be registered
 *
 * This comes before any per-node data is allocated, which would otherwise land
 * in the pool. If the layout is rejected, it runs again with the next one.
 */
void __init zcio_carve_nodes(struct numa_meminfo *mi)
{
	int real_nodes = count_nodes(mi);
	const struct zcio_range *range;

	zcio_release_ranges();
	nodes_clear(zcio_nodes);

	if (!zcio_place_ranges(mi))
		return;
	if (!number_ranges(mi, real_nodes)) {
		zcio_release_ranges();
		return;
	}

	for_each_zcio_range(range) {
		split_block(mi, range);
		node_set(range->nid, zcio_nodes);
		node_set(range->nid, numa_nodes_parsed);
#ifdef CONFIG_NUMA_EMU
		/* NUMA emulation would otherwise give it the default node's CPUs. */
		emu_nid_to_phys[range->nid] = NUMA_NO_NODE;
#endif
	}
	extend_distances(real_nodes);
}
