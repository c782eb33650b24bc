// SPDX-License-Identifier: BSD-3-Clause
/*
 * A short cut through steps 1 to 4, for a train of whole segments of one flow.
 *
 * A frame whose headers equal those of a held segment needs no parsing and no lookup. The short
 * cut takes only segments after which the flow goes on waiting, and leaves all else to the steps.
 */
#include "state.h"
#include "verify.h"

/* Whether the headers are equal but for the IPv4 id, the sequence number and the checksums. */
PRPR_INLINE bool twins(const uint8_t *a, const uint8_t *b, const struct prpr_layout at)
{
	/* Three words span an Ethernet header with up to two tags, and two bytes of IP header. */
	uint64_t differ = prpr_differ64(a, b, 0) | prpr_differ64(a, b, 8) |
			  prpr_differ64(a, b, at.l3 - 6U);

	if (at.ipv6) {
		for (uint32_t word = at.l3; word < at.l4; word += 8)
			differ |= prpr_differ64(a, b, word);
	} else {
		differ |= prpr_differ64(a, b, at.l3 + IP4_LENGTH) & RTE_BE64(0xffff0000ffffffff);
		differ |= prpr_differ64(a, b, at.l3 + IP4_ADDRESSES);
	}
	differ |= prpr_differ32(a, b, at.l4) | prpr_differ64(a, b, at.l4 + TCP_ACKNOWLEDGED);
	return !(differ | prpr_differ_tcp_tail(a, b, &at));
}

/* Returns how many of the first @packets it has appended to @run, whose layout is @at. */
PRPR_INLINE unsigned int follow(struct prpr_engine *engine, struct prpr_run *run,
				const struct prpr_layout at, struct rte_mbuf *const *packets,
				unsigned int count)
{
	const struct prpr_room room = prpr_room(engine, &at);
	const uint8_t *first = rte_pktmbuf_mtod(run->head, const uint8_t *);
	const uint16_t id_step = run->id_steps == PRPR_ID_COUNTS;
	const uint16_t mss = run->mss;
	struct rte_mbuf *tail = run->tail;
	uint32_t sequence = prpr_run_end(run);
	uint16_t id = run->last_id;
	unsigned int taken;

	count = RTE_MIN(count, room.segments - 1 - run->segments);
	count = RTE_MIN(count, engine->budget - 1U - engine->held);
	count = RTE_MIN(count, (room.length - 1 - run->length) / mss);
	for (taken = 0; taken < count; taken++) {
		struct rte_mbuf *mbuf = packets[taken];
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		const struct prpr_segment next = { frame, at, mss, FLAG_ACK };

		id += id_step;
		if (unlikely(mbuf->data_len < at.payload + mss || !twins(first, frame, at) ||
			     get32(frame + at.l4 + TCP_SEQUENCE) != sequence ||
			     (!at.ipv6 && get16(frame + at.l3 + IP4_ID) != id) ||
			     !prpr_mergeable(mbuf, &next) ||
			     !prpr_verify(mbuf, &next, engine)))
			break;
		mbuf->data_off += at.payload;
		mbuf->data_len = mss;
		tail->next = mbuf;
		tail = mbuf;
		sequence += mss;
	}
	run->tail = tail;
	run->length += taken * mss;
	run->segments += taken;
	run->last_id += taken * id_step;
	engine->held += (uint16_t)taken;
	return taken;
}

unsigned int prpr_follow(struct prpr_engine *engine, struct prpr_flow *flow,
			 struct rte_mbuf *const *packets, unsigned int count)
{
	/*
	 * Linux's usual segment is untagged IPv4 with a timestamp. Passing that layout as a
	 * constant makes the compiler build a faster copy of follow() for it.
	 */
	const struct prpr_layout usual = {
		.l3 = ETH_BYTES,
		.l4 = ETH_BYTES + IP4_BYTES,
		.payload = ETH_BYTES + IP4_BYTES + TCP_BYTES + TIMESTAMP_BYTES,
	};

	if (flow->at.l4 == usual.l4 && flow->at.payload == usual.payload)
		return follow(engine, flow->runs, usual, packets, count);
	return follow(engine, flow->runs, flow->at, packets, count);
}
