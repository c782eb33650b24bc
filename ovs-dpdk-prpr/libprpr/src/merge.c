// SPDX-License-Identifier: BSD-3-Clause
/* Step 4: place a segment among its flow's runs, and decide whether the flow may wait. */
#include "state.h"
#include "verify.h"

enum {
	/* Keeps a flow's runs close enough for sequence numbers to be ordered. */
	MAX_DISTANCE = 1 << 24,
	KEEP = PRPR_N_COUNTERS,
};

static int32_t distance(uint32_t from, uint32_t to)
{
	return (int32_t)(to - from);
}

/* Returns why nothing more can follow a run, or KEEP. */
static unsigned int ending(const struct prpr_run *run, struct prpr_room room)
{
	if (run->flags)
		return PRPR_flush_push;
	if (prpr_run_short(run))
		return PRPR_flush_short;
	/* A short segment may still fit where a whole one does not. */
	if (run->segments >= room.segments || run->length >= room.length)
		return PRPR_flush_full;
	return KEEP;
}

static void start_flow(struct prpr_engine *engine, struct rte_mbuf *mbuf,
		       const struct prpr_segment *segment, bool verified, int64_t now_us)
{
	struct prpr_flow *flow;
	uint32_t bucket;

	if (!prpr_may_lead(segment)) {
		prpr_output(engine, mbuf);
		return;
	}
	bucket = prpr_table_hash(&engine->table, segment) >> PRPR_TAG_BITS;
	flow = prpr_table_victim(&engine->table, bucket);
	if (flow)
		prpr_release(engine, flow, PRPR_flush_budget);
	flow = prpr_table_add(&engine->table, bucket, segment);
	flow->verified = verified;
	flow->deadline_us = now_us + engine->timeout_us;
	flow->runs[flow->n_runs++] = prpr_run_of(mbuf, segment);
	engine->held++;
	engine->latest = flow;
}

/* Returns how many runs come before @run, or -1 if it overlaps one or is far from all. */
static int find_place(const struct prpr_flow *flow, const struct prpr_run *run)
{
	const int32_t offset = distance(flow->runs[0].sequence, run->sequence);
	uint32_t place = 0;

	if (offset > MAX_DISTANCE || offset < -MAX_DISTANCE)
		return -1;
	while (place < flow->n_runs &&
	       distance(prpr_run_end(&flow->runs[place]), run->sequence) >= 0)
		place++;
	if (place < flow->n_runs && distance(prpr_run_end(run), flow->runs[place].sequence) < 0)
		return -1;
	return (int)place;
}

static bool touches(const struct prpr_run *left, const struct prpr_run *right)
{
	return prpr_run_end(left) == right->sequence;
}

/*
 * Puts @run at @place, joined to the runs on either side where it can be. @joined_left says that
 * the caller has already appended it to the run before. Returns why the flow must now be released,
 * or KEEP.
 */
static unsigned int insert(struct prpr_engine *engine, struct prpr_flow *flow, uint32_t place,
			   struct prpr_run *run, bool joined_left)
{
	const struct prpr_room room = prpr_room(engine, &flow->at);
	struct prpr_run *right = &flow->runs[place];
	const size_t following = flow->n_runs - place;
	bool stuck = !joined_left && place && touches(right - 1, run);
	unsigned int reason;

	if (joined_left)
		run = right - 1;
	if (following && touches(run, right)) {
		if (prpr_run_join(run, right, flow->at.payload, room)) {
			engine->counters[PRPR_reordered_segments]++;
			memmove(right, right + 1, (following - 1) * sizeof(*right));
			flow->n_runs--;
		} else {
			stuck = true;
		}
	}
	if (!joined_left) {
		memmove(right + 1, right, (flow->n_runs - place) * sizeof(*right));
		*right = *run;
		flow->n_runs++;
	}
	engine->held++;

	reason = ending(run, room);
	if (reason == KEEP && stuck)
		return PRPR_flush_mismatch;
	/*
	 * A flow may wait with one run fewer than it has slots. The last slot exists so that the
	 * segment which causes the release also leaves in sequence order.
	 */
	if (reason == KEEP && flow->n_runs == PRPR_MAX_RUNS)
		return PRPR_flush_sequence;
	return reason;
}

static bool verify_first(struct prpr_engine *engine, struct prpr_flow *flow)
{
	const struct prpr_segment first = { flow->frame, flow->at, flow->runs[0].length, FLAG_ACK };

	flow->verified = prpr_verify(flow->runs[0].head, &first, engine);
	engine->counters[PRPR_bad_checksums] += !flow->verified;
	return flow->verified;
}

/* Returns false if the segment does not go with the flow, which has then been released. */
static bool extend_flow(struct prpr_engine *engine, struct prpr_flow *flow, struct rte_mbuf *mbuf,
			const struct prpr_segment *segment)
{
	const struct prpr_room room = prpr_room(engine, &flow->at);
	struct prpr_run run = prpr_run_of(mbuf, segment);
	const int place = find_place(flow, &run);
	bool joined_left = false;
	unsigned int reason;

	if (!flow->verified && !verify_first(engine, flow)) {
		prpr_release(engine, flow, PRPR_flush_unmergeable);
		return false;
	}
	if (place < 0) {
		/* This is probably a retransmission. The receiver needs it, so it is not held. */
		prpr_release(engine, flow, PRPR_flush_sequence);
		prpr_output(engine, mbuf);
		return true;
	}
	if (!prpr_same_headers(flow->frame, &flow->at, segment)) {
		prpr_release(engine, flow, PRPR_flush_mismatch);
		return false;
	}
	if (place && touches(&flow->runs[place - 1], &run)) {
		struct prpr_run *left = &flow->runs[place - 1];

		joined_left = prpr_run_join(left, &run, flow->at.payload, room);
		if (!joined_left && (uint32_t)place == flow->n_runs) {
			const bool full = left->length + run.length > room.length;

			prpr_release(engine, flow, full ? PRPR_flush_full : PRPR_flush_mismatch);
			return false;
		}
	}
	reason = insert(engine, flow, (uint32_t)place, &run, joined_left);
	if (reason != KEEP)
		prpr_release(engine, flow, reason);
	else if (flow == engine->latest && flow->n_runs == 1)
		engine->expected = flow;
	engine->latest = flow;
	return true;
}

void prpr_merge(struct prpr_engine *engine, struct prpr_flow *flow, struct rte_mbuf *mbuf,
		const struct prpr_segment *segment, int64_t now_us)
{
	if (!flow || !extend_flow(engine, flow, mbuf, segment))
		start_flow(engine, mbuf, segment, flow != NULL, now_us);
	if (engine->held >= engine->budget)
		prpr_release(engine, TAILQ_FIRST(&engine->table.by_age), PRPR_flush_budget);
}
