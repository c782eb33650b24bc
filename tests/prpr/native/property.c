// SPDX-License-Identifier: BSD-3-Clause
/*
 * property FIRST_SEED SEEDS
 *
 * Each seed makes flows with changing headers, loss, repeats, reordering and corruption, under
 * random rules. The rig judges every packet. This file adds the rules on order, and prints the
 * summed counters so that the caller can see that every path was taken.
 */
#include "rig.h"

enum { MAX_FLOWS = 40, PACKETS = 1500 };

static uint64_t random_state;

static uint32_t below(uint32_t limit)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)((random_state >> 32) * limit >> 32);
}

static struct flow {
	struct packet next;
	struct packet delayed;
	bool has_delayed;
	bool orderly; /* Never lost, repeated or reordered. */
} flows[MAX_FLOWS];

static struct {
	struct flow *flow;
	bool barrier; /* It can never merge, so nothing of its flow may pass it either way. */
} sent[RIG_MAX_INPUTS];

static struct flow new_flow(uint32_t number)
{
	static const uint16_t sizes[] = { 8, 9, 100, 536, 1448, 8948 };
	struct flow flow = { .next = packet_first(below(2)), .orderly = below(2) };

	flow.next.port += number;
	flow.next.host = (uint8_t)below(3);
	flow.next.tags = (uint8_t)below(3);
	flow.next.sequence = below(2) ? UINT32_MAX - below(50000) : below(INT32_MAX);
	flow.next.id = (uint16_t)(UINT16_MAX - below(100));
	flow.next.fragment = below(2) ? DONT_FRAGMENT : 0;
	flow.next.timestamp = below(2);
	flow.next.length = sizes[below(RTE_DIM(sizes))];
	return flow;
}

static void change_lastingly(struct packet *p)
{
	switch (below(8)) {
	case 0: p->acknowledged++; break;
	case 1: p->window++; break;
	case 2: p->ttl++; break;
	case 3: p->tos = (uint8_t)below(256); break;
	case 4: p->flags ^= ECE; break;
	case 5: p->timestamp = below(3); break;
	case 6: p->fragment ^= DONT_FRAGMENT; break;
	default: p->id--; break;
	}
}

static void change_once(struct packet *p)
{
	switch (below(8)) {
	case 0: p->flags ^= (uint8_t)(1 << below(8)); break;
	case 1: p->flags |= PSH; break;
	case 2: p->length = (uint16_t)below(p->length + 20U); break;
	case 3: p->tos |= 3; break;
	case 4: p->bad_tcp_checksum = true; break;
	case 5: p->bad_ip_checksum = true; break;
	case 6: p->padding = (uint16_t)below(20); break;
	default:
		p->extension = 1;
		p->extension_type = below(2) ? 60 : 44;
		break;
	}
}

static void transmit(struct flow *flow, const struct packet *p)
{
	sent[rig.n_inputs].flow = flow;
	sent[rig.n_inputs].barrier = p->bad_tcp_checksum || !p->length ||
				     p->flags & (SYN | RST | URG | CWR) ||
				     (p->extension && (!p->ipv6 || p->extension_type == 44));
	rig_add(p);
}

static void step(struct flow *flow, uint32_t rarity)
{
	const uint32_t fate = flow->orderly ? UINT32_MAX : below(rarity);
	struct packet p;

	if (!below(rarity))
		change_lastingly(&flow->next);
	p = flow->next;
	if (!below(rarity))
		change_once(&p);
	if (below(2)) {
		/* A NIC that has not understood a segment may call it good all the same. */
		p.offload = RTE_MBUF_F_RX_L4_CKSUM_GOOD;
		p.type = p.bad_tcp_checksum ? RTE_PTYPE_L2_ETHER : packet_tcp_type(p.ipv6);
	}
	flow->next.sequence += p.length;
	flow->next.id++;

	if (fate > 1)
		transmit(flow, &p);
	if (flow->has_delayed && below(2)) {
		transmit(flow, &flow->delayed);
		flow->has_delayed = false;
	}
	/* 0 is lost, 1 comes late, and 2 comes twice. */
	if (fate == 1 || fate == 2) {
		flow->delayed = p;
		flow->has_delayed = true;
	}
}

static void judge_order(void)
{
	/* Per flow, one more than the latest input to come out, and than the latest barrier. */
	unsigned int latest[MAX_FLOWS] = { 0 }, barrier[MAX_FLOWS] = { 0 };

	for (unsigned int i = 0; i < rig.n_delivered; i++) {
		const unsigned int input = rig.order[i];
		const ptrdiff_t flow = sent[input].flow - flows;

		CHECK(input >= barrier[flow]);
		if (sent[input].barrier || flows[flow].orderly) {
			CHECK(input >= latest[flow]);
			barrier[flow] = input + 1;
		}
		latest[flow] = RTE_MAX(latest[flow], input + 1);
	}
}

static void run(uint64_t *totals)
{
	const uint32_t n_flows = 1 + below(below(2) ? 3 : MAX_FLOWS);
	const uint32_t rarity = 4U << below(6);
	const uint32_t budget = PRPR_MIN_BUDGET << below(8);
	const uint16_t max_segments = (uint16_t)(1 + below(below(2) ? 8 : PRPR_MAX_SEGMENTS));
	struct flow *flow = flows;

	rig_start(budget, max_segments, below(300));
	for (uint32_t i = 0; i < n_flows; i++)
		flows[i] = new_flow(i);
	while (rig.n_inputs < PACKETS) {
		if (!below(4))
			flow = &flows[below(n_flows)];
		step(flow, rarity);
		if (!below(20)) {
			rig_wait(below(40));
			rig.out_of_mbufs = !below(30);
		}
	}
	rig_push();
	prpr_flush(rig.engine);
	for (int i = 0; i < PRPR_N_COUNTERS; i++)
		totals[i] += prpr_counters(rig.engine)[i];
	rig_stop();
	judge_order();
}

int main(int argc, char **argv)
{
	uint64_t totals[PRPR_N_COUNTERS] = { 0 }, first, seeds;

	CHECK(argc == 3);
	first = strtoull(argv[1], NULL, 10);
	seeds = strtoull(argv[2], NULL, 10);
	for (uint64_t seed = first; seed < first + seeds; seed++) {
		(void)fprintf(stderr, "seed %" PRIu64 "\n", seed);
		random_state = seed * 0x9e3779b97f4a7c15;
		run(totals);
	}
#define PRINT(name) printf(#name " %" PRIu64 "\n", totals[PRPR_##name]);
	PRPR_COUNTERS(PRINT)
	return 0;
}
