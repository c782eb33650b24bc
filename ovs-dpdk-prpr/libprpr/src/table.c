// SPDX-License-Identifier: BSD-3-Clause
#include "table.h"

#include <rte_bitops.h>

enum {
	BUCKETS_PER_FLOW = 4,
	/* A flood begins after this many tables' worth of segments have found nothing to join. */
	FLOOD_TABLES = 2,
};

static uint32_t count_buckets(uint32_t n_flows)
{
	return rte_align32pow2(n_flows * BUCKETS_PER_FLOW);
}

size_t prpr_table_bytes(uint32_t n_flows)
{
	return n_flows * sizeof(struct prpr_flow) +
	       count_buckets(n_flows) * (sizeof(void *) + sizeof(uint8_t));
}

void prpr_table_init(struct prpr_table *table, uint32_t n_flows, void *memory)
{
	struct prpr_flow *flows = memory;

	table->buckets = (struct prpr_flow **)(flows + n_flows);
	table->hash_shift = 64 - PRPR_TAG_BITS - rte_ctz32(count_buckets(n_flows));
	table->flood.tags = (uint8_t *)(table->buckets + count_buckets(n_flows));
	table->flood.threshold = FLOOD_TABLES * n_flows;
	table->free = flows;
	for (uint32_t i = 1; i < n_flows; i++)
		flows[i - 1].next = &flows[i];
	TAILQ_INIT(&table->by_age);
}

struct prpr_flow *prpr_table_victim(const struct prpr_table *table, uint32_t bucket)
{
	uint32_t depth = 0;

	for (struct prpr_flow *flow = table->buckets[bucket]; flow; flow = flow->next)
		if (++depth == PRPR_MAX_CHAIN)
			return flow;
	return table->free ? NULL : TAILQ_FIRST(&table->by_age);
}

struct prpr_flow *prpr_table_add(struct prpr_table *table, uint32_t bucket,
				 const struct prpr_segment *segment)
{
	struct prpr_flow *flow = table->free;

	table->free = flow->next;
	flow->next = table->buckets[bucket];
	table->buckets[bucket] = flow;
	TAILQ_INSERT_TAIL(&table->by_age, flow, by_age);
	flow->frame = segment->frame;
	flow->at = segment->at;
	flow->bucket = bucket;
	flow->n_runs = 0;
	return flow;
}

void prpr_table_remove(struct prpr_table *table, struct prpr_flow *flow)
{
	struct prpr_flow **link = &table->buckets[flow->bucket];

	while (*link != flow)
		link = &(*link)->next;
	*link = flow->next;
	TAILQ_REMOVE(&table->by_age, flow, by_age);
	flow->next = table->free;
	table->free = flow;
}
