// SPDX-License-Identifier: BSD-3-Clause
/* Step 5: turn a run into one packet. */
#include "checksum.h"
#include "state.h"

/* Outputs a run's segments as they arrived. */
static void unchain(struct prpr_engine *engine, const struct prpr_run *run, uint16_t header_bytes)
{
	struct rte_mbuf *next;

	for (struct rte_mbuf *mbuf = run->head; mbuf; mbuf = next) {
		next = mbuf->next;
		mbuf->next = NULL;
		if (mbuf != run->head) {
			mbuf->data_off -= header_bytes;
			mbuf->data_len = (uint16_t)mbuf->pkt_len;
		}
		prpr_output(engine, mbuf);
	}
}

static void rewrite_headers(uint8_t *frame, const struct prpr_layout *at,
			    const struct prpr_run *run)
{
	const uint32_t end = at->payload + run->length;
	uint8_t *ip = frame + at->l3;
	uint8_t *tcp = frame + at->l4;

	if (at->ipv6) {
		put16(ip + IP6_LENGTH, (uint16_t)(end - at->l3 - IP6_BYTES));
	} else {
		put16(ip + IP4_LENGTH, (uint16_t)(end - at->l3));
		store16(ip + IP4_CHECKSUM, 0);
		store16(ip + IP4_CHECKSUM, (uint16_t)~prpr_fold(prpr_sum_ipv4_header(ip)));
	}
	tcp[TCP_FLAG_BITS] |= run->flags;
	store16(tcp + TCP_CHECKSUM, prpr_fold(prpr_sum_pseudo_header(ip, at->ipv6, end - at->l4)));
}

/*
 * Chains the run behind @header, which takes the Ethernet and IP headers.
 *
 * They need an mbuf of their own because of rte_vhost. If the first mbuf holds the whole TCP
 * header, rte_vhost replaces the checksum seed with one for length 0, from which a guest that
 * forwards the packet computes bad checksums.
 */
static void assemble(struct rte_mbuf *header, const struct prpr_run *run,
		     const struct prpr_layout *at)
{
	struct rte_mbuf *first = run->head;
	uint8_t *frame = rte_pktmbuf_mtod(first, uint8_t *);
	const uint16_t tcp_bytes = at->payload - at->l4;

	rewrite_headers(frame, at, run);
	memcpy(rte_pktmbuf_mtod(header, void *), frame, at->l4);
	first->data_off += at->l4;
	first->data_len = tcp_bytes + run->mss;

	header->next = first;
	header->nb_segs = run->segments + 1;
	header->data_len = at->l4;
	header->pkt_len = at->payload + run->length;
	header->l2_len = at->l3;
	header->l3_len = at->l4 - at->l3;
	header->l4_len = tcp_bytes;
	header->tso_segsz = run->mss;
	header->ol_flags |= RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_TCP_CKSUM |
			    (at->ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4);
}

static void finish(struct prpr_engine *engine, const struct prpr_run *run,
		   const struct prpr_layout *at)
{
	struct rte_mbuf *header;

	if (run->segments == 1) {
		prpr_flood_lonely(&engine->table.flood);
		prpr_output(engine, run->head);
		return;
	}
	prpr_flood_merged(&engine->table.flood);
	header = engine->sink.allocate(engine->sink.context);
	if (unlikely(!header)) {
		engine->counters[PRPR_no_header_mbuf]++;
		unchain(engine, run, at->payload);
		return;
	}
	assemble(header, run, at);
	engine->counters[PRPR_merged_packets]++;
	engine->counters[PRPR_merged_segments] += run->segments;
	prpr_output(engine, header);
}

void prpr_release(struct prpr_engine *engine, struct prpr_flow *flow, enum prpr_counter reason)
{
	for (uint32_t i = 0; i < flow->n_runs; i++) {
		engine->held -= flow->runs[i].segments;
		finish(engine, &flow->runs[i], &flow->at);
	}
	engine->counters[reason]++;
	engine->expected = NULL;
	prpr_table_remove(&engine->table, flow);
}
