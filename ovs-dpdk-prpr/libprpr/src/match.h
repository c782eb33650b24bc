/* SPDX-License-Identifier: BSD-3-Clause */
/* Which header fields name a flow, and which must agree for its segments to merge. */
#ifndef PRPR_MATCH_H
#define PRPR_MATCH_H

#include "parse.h"

/* Each prpr_differ function returns zero if the two frames are equal in the bytes it compares. */
PRPR_INLINE uint64_t prpr_differ32(const uint8_t *a, const uint8_t *b, uint32_t at)
{
	return load32(a + at) ^ load32(b + at);
}

PRPR_INLINE uint64_t prpr_differ64(const uint8_t *a, const uint8_t *b, uint32_t at)
{
	return load64(a + at) ^ load64(b + at);
}

/* Both frames must have an IP header of the same version at @at->l3. */
PRPR_INLINE uint64_t prpr_differ_addresses(const uint8_t *a, const uint8_t *b,
					   const struct prpr_layout *at)
{
	const uint32_t ip6 = at->l3 + IP6_ADDRESSES;

	if (!at->ipv6)
		return prpr_differ64(a, b, at->l3 + IP4_ADDRESSES);
	return prpr_differ64(a, b, ip6) | prpr_differ64(a, b, ip6 + 8) |
	       prpr_differ64(a, b, ip6 + 16) | prpr_differ64(a, b, ip6 + 24);
}

/* Compares what follows the TCP checksum: the urgent pointer and the options. */
PRPR_INLINE uint64_t prpr_differ_tcp_tail(const uint8_t *a, const uint8_t *b,
					  const struct prpr_layout *at)
{
	const uint32_t urgent = at->l4 + TCP_URGENT;
	uint64_t differ;

	if (likely(at->payload == at->l4 + TCP_BYTES + TIMESTAMP_BYTES))
		return prpr_differ64(a, b, urgent) | prpr_differ64(a, b, at->payload - 8U);
	differ = load16(a + urgent) ^ load16(b + urgent);
	for (uint32_t word = at->l4 + TCP_BYTES; word < at->payload; word += 4)
		differ |= prpr_differ32(a, b, word);
	return differ;
}

PRPR_INLINE bool prpr_same_addresses(const uint8_t *held, const struct prpr_layout *at,
				     const struct prpr_segment *segment)
{
	return at->l3 == segment->at.l3 && at->ipv6 == segment->at.ipv6 &&
	       !prpr_differ_addresses(held, segment->frame, at);
}

/* A flow is identified by its MACs, VLAN tags, addresses, ports and IPv6 flow label. */
PRPR_INLINE bool prpr_same_flow(const uint8_t *a, const struct prpr_layout *held,
				const struct prpr_segment *segment)
{
	const struct prpr_layout *at = &segment->at;
	const uint8_t *b = segment->frame;

	if (!prpr_same_addresses(a, held, segment) || load32(a + held->l4) != load32(b + at->l4))
		return false;
	if (at->ipv6 && (prpr_differ32(a, b, at->l3) & RTE_BE32(0x000fffff)))
		return false;
	/* Three words, which overlap, span an Ethernet header with up to two tags. */
	return !(prpr_differ64(a, b, 0) | prpr_differ64(a, b, 6) |
		 prpr_differ64(a, b, at->l3 - 8U));
}

/*
 * Returns whether two segments of one flow agree in every header bit that merging would lose: TOS
 * and ECN, TTL, DF, extension headers, ACK, ECE, the window and TCP options. The lengths,
 * checksums, IPv4 id, sequence number, PSH and FIN may differ.
 */
PRPR_INLINE bool prpr_same_headers(const uint8_t *a, const struct prpr_layout *held,
				   const struct prpr_segment *segment)
{
	const struct prpr_layout *at = &segment->at;
	const uint8_t *b = segment->frame;
	uint64_t differ;

	if (held->l4 != at->l4 || held->payload != at->payload)
		return false;

	if (at->ipv6) {
		differ = prpr_differ64(a, b, at->l3) & RTE_BE64(0xffffffff0000ffff);
		for (uint32_t word = at->l3 + IP6_BYTES; word < at->l4; word += 8)
			differ |= prpr_differ64(a, b, word);
	} else {
		differ = prpr_differ64(a, b, at->l3) & RTE_BE64(0xffff00000000ffff);
		differ |= a[at->l3 + IP4_TTL] ^ b[at->l3 + IP4_TTL];
	}
	differ |= prpr_differ64(a, b, at->l4 + TCP_ACKNOWLEDGED) &
		  ~RTE_BE64((uint64_t)PRPR_ENDING_FLAGS << 16);
	return !(differ | prpr_differ_tcp_tail(a, b, at));
}

#endif
