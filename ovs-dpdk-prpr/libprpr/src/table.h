/* SPDX-License-Identifier: BSD-3-Clause */
/* Step 3: the flows that hold segments, by hash and by age. */
#ifndef PRPR_TABLE_H
#define PRPR_TABLE_H

#include <sys/queue.h>

#include "flood.h"
#include "match.h"
#include "run.h"

enum {
	PRPR_MAX_RUNS = 4,
	/* A longer chain evicts a flow, so a sender cannot slow lookups by aiming at one bucket. */
	PRPR_MAX_CHAIN = 8,
};

struct prpr_flow {
	struct prpr_flow *next; /* In its bucket, or among the free. */
	const uint8_t *frame;	/* The headers of one held segment, which stand for all. */
	struct prpr_layout at;
	uint32_t bucket;
	uint16_t n_runs;
	bool verified; /* A flow's first segment is checked only when a second comes. */
	struct prpr_run runs[PRPR_MAX_RUNS]; /* In sequence order, with a hole between any two. */
	int64_t deadline_us;
	TAILQ_ENTRY(prpr_flow) by_age;
};

struct prpr_table {
	struct prpr_flow **buckets;
	uint32_t hash_shift;
	struct prpr_flow *free;
	TAILQ_HEAD(, prpr_flow) by_age; /* All share one timeout, so the first is due first. */
	struct prpr_flood flood;
};

size_t prpr_table_bytes(uint32_t n_flows);

/* @memory must point to prpr_table_bytes() bytes, all zero. */
void prpr_table_init(struct prpr_table *table, uint32_t n_flows, void *memory);

/* Returns the flow that must go before one can be added to @bucket, if any. */
struct prpr_flow *prpr_table_victim(const struct prpr_table *table, uint32_t bucket);

/* Returns a flow with no runs. */
struct prpr_flow *prpr_table_add(struct prpr_table *table, uint32_t bucket,
				 const struct prpr_segment *segment);

void prpr_table_remove(struct prpr_table *table, struct prpr_flow *flow);

/* Returns the flow's bucket, with PRPR_TAG_BITS more bits below it. */
PRPR_INLINE uint32_t prpr_table_hash(const struct prpr_table *table,
				     const struct prpr_segment *segment)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	const uint8_t *ip = segment->frame + segment->at.l3;
	uint64_t key;

	if (segment->at.ipv6)
		key = (load64(ip + IP6_ADDRESSES) ^ load64(ip + IP6_ADDRESSES + 24)) * golden +
		      rte_bswap64(load64(ip + IP6_ADDRESSES + 8));
	else
		key = load64(ip + IP4_ADDRESSES);
	key = key * golden + get32(segment->frame + segment->at.l4);
	return (uint32_t)(((key ^ key >> 32) * golden) >> table->hash_shift);
}

PRPR_INLINE struct prpr_flow *prpr_table_find(const struct prpr_table *table, uint32_t hash,
					      const struct prpr_segment *segment)
{
	struct prpr_flow *flow = table->buckets[hash >> PRPR_TAG_BITS];

	while (flow && !prpr_same_flow(flow->frame, &flow->at, segment))
		flow = flow->next;
	return flow;
}

#endif
