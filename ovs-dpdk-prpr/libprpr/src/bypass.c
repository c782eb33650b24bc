// SPDX-License-Identifier: BSD-3-Clause
/*
 * Decides whether a burst needs the engine at all. Every packet pays for this test, so it reads as
 * few fields as it can.
 */
#include "prpr/channel.h"
#include "state.h"

__attribute__((noinline)) static bool wants_unusual(const struct prpr_engine *engine,
						    const struct rte_mbuf *mbuf)
{
	struct prpr_segment segment;

	if (prpr_parse(mbuf, &segment) == PRPR_TCP)
		return prpr_may_lead(&segment) && engine->merges[segment.at.ipv6];
	return prpr_frame_claimed(segment.frame, mbuf->data_len);
}

static bool may_lead(const uint8_t *tcp, int tcp_length)
{
	return !(tcp[TCP_FLAG_BITS] & PRPR_ENDING_FLAGS) &&
	       tcp_length >= (tcp[TCP_DATA_OFFSET] >> 4) * 4 + PRPR_MIN_MSS;
}

/*
 * This may misjudge a malformed packet or one with IPv4 options. That is harmless: neither can
 * merge, and the engine holds nothing that it could overtake.
 */
static bool wants(const struct prpr_engine *engine, const struct rte_mbuf *mbuf)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	const uint8_t *ip;

	if (unlikely(mbuf->data_len < ETH_BYTES + IP4_BYTES + TCP_BYTES))
		return wants_unusual(engine, mbuf);
	ip = frame + ETH_BYTES;
	if (likely(load16(frame + ETH_TYPE) == RTE_BE16(TYPE_IPV4)))
		return ip[IP4_PROTOCOL] == PROTO_TCP &&
		       may_lead(ip + IP4_BYTES, get16(ip + IP4_LENGTH) - IP4_BYTES) &&
		       engine->merges[false];
	if (load16(frame + ETH_TYPE) == RTE_BE16(TYPE_IPV6) && ip[IP6_NEXT] == PROTO_TCP &&
	    mbuf->data_len >= ETH_BYTES + IP6_BYTES + TCP_BYTES)
		return may_lead(ip + IP6_BYTES, get16(ip + IP6_LENGTH)) && engine->merges[true];
	return wants_unusual(engine, mbuf);
}

bool prpr_wants(const struct prpr_engine *engine, struct rte_mbuf *const *packets,
		unsigned int count)
{
	if (engine->held)
		return true;
	for (unsigned int i = 0; i < count; i++)
		if (unlikely(wants(engine, packets[i])))
			return true;
	return false;
}
