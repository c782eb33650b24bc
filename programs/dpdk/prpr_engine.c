// SPDX-License-Identifier: BSD-3-Clause
/*
 * Times libprpr against DPDK's rte_gro, and its checksum against DPDK's. Prints lines of
 *
 *   merge FLOWS OUR_CYCLES THEIR_CYCLES OUR_PACKETS THEIR_PACKETS
 *   sum BYTES OUR_CYCLES THEIR_CYCLES
 *
 * The two take turns in short rounds, and each figure is the median round's.
 */
#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_gro.h>

#include "checksum.h"
#include "prpr/engine.h"
#include "prpr_frames.h"

enum {
	ROUNDS = 1001,
	DEFAULT_BUDGET = 512,
	RAISED_BUDGET = 4096,
	MAX_PER_FLOW = 32,
	SUMS_PER_ROUND = 64,
};

/* A round is some batches. In each, the flows take turns to send a segment, then all is flushed. */
struct work {
	uint32_t flows;
	uint32_t batch;
	uint32_t segments;
	struct rte_mbuf *input[RAISED_BUDGET];
	struct rte_mbuf *output[RAISED_BUDGET];
	uint32_t n_output;
};

static struct rte_mempool *pool;

static void collect(void *context, struct rte_mbuf **packets, unsigned int count)
{
	struct work *work = context;

	for (unsigned int i = 0; i < count; i++)
		work->output[work->n_output++] = packets[i];
}

static struct rte_mbuf *allocate(void *context)
{
	(void)context;
	return rte_pktmbuf_alloc(pool);
}

static void run_prpr(struct work *work, struct rte_mbuf **batch, void *engine)
{
	for (uint32_t at = 0; at < work->batch; at += BURST)
		if (prpr_wants(engine, batch + at, BURST))
			prpr_push(engine, batch + at, BURST, 0);
		else
			collect(work, batch + at, BURST);
	prpr_flush(engine);
}

static void run_gro(struct work *work, struct rte_mbuf **batch, void *context)
{
	for (uint32_t at = 0; at < work->batch; at += BURST)
		collect(work, batch + at, rte_gro_reassemble(batch + at, BURST, context));
	work->n_output += rte_gro_timeout_flush(context, 0, RTE_GRO_TCP_IPV4,
						work->output + work->n_output,
						(uint16_t)(RAISED_BUDGET - work->n_output));
}

/* Returns cycles per segment. */
static double time_round(struct work *work, void (*run)(struct work *, struct rte_mbuf **, void *),
			 void *state)
{
	uint64_t cycles, payload = 0;

	if (rte_pktmbuf_alloc_bulk(pool, work->input, work->segments))
		errx(1, "out of mbufs");
	for (uint32_t i = 0; i < work->segments; i++) {
		write_segment(work->input[i], i % work->flows, i / work->flows, MSS, RTE_TCP_ACK_FLAG);
		work->input[i]->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	}
	work->n_output = 0;

	cycles = rte_rdtsc_precise();
	for (uint32_t at = 0; at < work->segments; at += work->batch)
		run(work, work->input + at, state);
	cycles = rte_rdtsc_precise() - cycles;

	for (uint32_t i = 0; i < work->n_output; i++)
		payload += work->output[i]->pkt_len - sizeof(struct headers);
	if (payload != (uint64_t)work->segments * MSS)
		errx(1, "payload was lost with %u flows", work->flows);
	rte_pktmbuf_free_bulk(work->output, work->n_output);
	return (double)cycles / work->segments;
}

static int by_value(const void *a, const void *b)
{
	const double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

static double median(double *rounds)
{
	qsort(rounds, ROUNDS, sizeof(*rounds), by_value);
	return rounds[ROUNDS / 2];
}

static void time_merging(uint32_t flows, uint32_t budget)
{
	static struct work work;
	const uint32_t per_flow = RTE_MIN(budget / flows, (uint32_t)MAX_PER_FLOW);
	const struct prpr_rules rules = { 1, PRPR_DEFAULT_SEGMENTS, PRPR_DEFAULT_TIMEOUT_US, 0 };
	const struct prpr_sink sink = { collect, allocate, &work };
	const struct rte_gro_param parameters = { .gro_types = RTE_GRO_TCP_IPV4,
						  .max_flow_num = (uint16_t)flows,
						  .max_item_per_flow = 1 };
	struct prpr_engine *engine = prpr_create(budget, &sink);
	void *gro = rte_gro_ctx_create(&parameters);
	double ours[ROUNDS], theirs[ROUNDS];
	uint32_t our_packets = 0;

	if (!engine || !gro)
		errx(1, "out of memory");
	prpr_set_rules(engine, &rules, true, true);
	work.flows = flows;
	work.batch = flows * per_flow;
	work.segments = RTE_MAX(work.batch, (uint32_t)DEFAULT_BUDGET);
	for (int round = 0; round < ROUNDS; round++) {
		ours[round] = time_round(&work, run_prpr, engine);
		our_packets = work.n_output;
		theirs[round] = time_round(&work, run_gro, gro);
	}
	printf("merge %u %f %f %u %u\n", flows, median(ours), median(theirs), our_packets,
	       work.n_output);
	prpr_destroy(engine);
	rte_gro_ctx_destroy(gro);
}

static uint16_t our_sum(const uint8_t *data, uint32_t length)
{
	return prpr_fold(prpr_sum(data, length));
}

/* rte_raw_cksum() is inline, so let the compiler make the most of this CPU for it too. */
#ifndef __clang__
__attribute__((target_clones("avx2", "default"), optimize("O3"), flatten))
#endif
static uint16_t their_sum(const uint8_t *data, uint32_t length)
{
	return rte_raw_cksum(data, length);
}

static double time_sum(uint16_t (*volatile sum)(const uint8_t *, uint32_t), const uint8_t *data,
		       uint32_t length)
{
	const uint64_t start = rte_rdtsc_precise();

	for (int i = 0; i < SUMS_PER_ROUND; i++)
		sum(data, length);
	return (double)(rte_rdtsc_precise() - start) / SUMS_PER_ROUND;
}

static void time_sums(uint32_t length)
{
	static _Alignas(RTE_CACHE_LINE_SIZE) uint8_t frame[UINT16_MAX];
	const uint8_t *tcp = frame + offsetof(struct headers, tcp);
	double ours[ROUNDS], theirs[ROUNDS];

	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = (uint8_t)(i * i);
	if (our_sum(tcp, length) != their_sum(tcp, length))
		errx(1, "the sums of %u bytes differ", length);
	for (int round = 0; round < ROUNDS; round++) {
		ours[round] = time_sum(our_sum, tcp, length);
		theirs[round] = time_sum(their_sum, tcp, length);
	}
	printf("sum %u %f %f\n", length, median(ours), median(theirs));
}

int main(int argc, char **argv)
{
	pool = start_dpdk(argc, argv, 2 * RAISED_BUDGET);
	time_merging(1, DEFAULT_BUDGET);
	time_merging(8, DEFAULT_BUDGET);
	time_merging(64, DEFAULT_BUDGET);
	time_merging(640, RAISED_BUDGET);
	time_sums(556);
	time_sums(1480);
	time_sums(8980);
	return 0;
}
