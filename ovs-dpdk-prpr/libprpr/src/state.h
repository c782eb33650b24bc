/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's insides, and what its steps call in one another. */
#ifndef PRPR_STATE_H
#define PRPR_STATE_H

#include "table.h"

struct prpr_engine {
	struct prpr_table table;
	struct prpr_flow *expected; /* The flow that the next packet probably continues, or NULL. */
	const void *latest;	    /* The last segment's flow. It may be freed: never follow it. */
	const void *const *places;  /* The addresses that this push has yet to prefetch. */
	uint32_t timeout_us;
	/* These are narrow so that an engine with the default budget takes under 32 KiB. */
	uint16_t held; /* Segments. */
	uint16_t budget;
	uint16_t max_segments;
	uint16_t n_places;
	uint16_t n_output;
	bool merges[2]; /* Indexed by `ipv6`. */
	struct rte_mbuf *output[PRPR_BURST];
	struct prpr_sink sink;
	uint64_t counters[PRPR_N_COUNTERS];
};

/*
 * predict.c: appends to @flow, whose one run has two or more whole segments, as many of the first
 * @packets as plainly continue it. Returns their number.
 */
unsigned int prpr_follow(struct prpr_engine *engine, struct prpr_flow *flow,
			 struct rte_mbuf *const *packets, unsigned int count);

/*
 * merge.c: takes over a mergeable segment. @flow is the segment's flow, or NULL if there is none
 * yet. If there is one, the caller must have verified the segment.
 */
void prpr_merge(struct prpr_engine *engine, struct prpr_flow *flow, struct rte_mbuf *mbuf,
		const struct prpr_segment *segment, int64_t now_us);

/* finish.c: outputs a flow's runs in sequence order, and forgets the flow. */
void prpr_release(struct prpr_engine *engine, struct prpr_flow *flow, enum prpr_counter reason);

PRPR_INLINE void prpr_drain(struct prpr_engine *engine)
{
	if (engine->n_output)
		engine->sink.deliver(engine->sink.context, engine->output, engine->n_output);
	engine->n_output = 0;
}

PRPR_INLINE void prpr_output(struct prpr_engine *engine, struct rte_mbuf *packet)
{
	engine->output[engine->n_output++] = packet;
	if (engine->n_output == PRPR_BURST)
		prpr_drain(engine);
}

PRPR_INLINE struct prpr_room prpr_room(const struct prpr_engine *engine,
				       const struct prpr_layout *at)
{
	return (struct prpr_room){ UINT16_MAX - (at->payload - at->l3), engine->max_segments };
}

#endif
