/* SPDX-License-Identifier: BSD-3-Clause */
/* Step 2: check each segment, because the guest checks nothing in a merged packet. */
#ifndef PRPR_VERIFY_H
#define PRPR_VERIFY_H

#include <rte_mbuf_ptype.h>

#include "checksum.h"
#include "prefetch.h"
#include "state.h"

/*
 * Returns whether the NIC's checksum flags can be trusted for this segment.
 *
 * Some drivers, ixgbe and i40e among them, report GOOD whenever the NIC has raised no error, even
 * if it never got as far as the checksum. So the NIC must have recognized plain TCP over this IP
 * version. Behind IPv6 option headers, i40e reports TCP but may not have checked the sum.
 */
PRPR_INLINE bool prpr_nic_understood(const struct rte_mbuf *mbuf, const struct prpr_layout *at)
{
	/* Every variant of an IP version has that version's bit. */
	const uint32_t telling = RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L3_IPV6 | RTE_PTYPE_L4_MASK |
				 RTE_PTYPE_TUNNEL_MASK | RTE_PTYPE_INNER_L3_MASK;
	const uint32_t type = mbuf->packet_type & telling;

	if (!at->ipv6)
		return type == (RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L4_TCP);
	return type == (RTE_PTYPE_L3_IPV6 | RTE_PTYPE_L4_TCP) && at->l4 - at->l3 == IP6_BYTES;
}

/*
 * These two return whether a checksum can be accepted without computing it.
 *
 * If the sender left the checksum to be filled in, the packet never crossed a wire. That case needs
 * no packet type, which vhost and tap ports do not set. The receive flags must equal GOOD exactly:
 * GOOD and BAD together mean that the packet does not hold a complete checksum.
 */
PRPR_INLINE bool prpr_ip_vouched(const struct rte_mbuf *mbuf, const struct prpr_layout *at)
{
	return (mbuf->ol_flags & RTE_MBUF_F_TX_IP_CKSUM) ||
	       ((mbuf->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD &&
		prpr_nic_understood(mbuf, at));
}

PRPR_INLINE bool prpr_tcp_vouched(const struct rte_mbuf *mbuf, const struct prpr_layout *at)
{
	return (mbuf->ol_flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_TCP_CKSUM ||
	       ((mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD &&
		prpr_nic_understood(mbuf, at));
}

/* Returns the next place to prefetch, or NULL. */
PRPR_INLINE const uint8_t *prpr_take_place(struct prpr_engine *engine)
{
	if (!engine->n_places)
		return NULL;
	engine->n_places--;
	return *engine->places++;
}

/*
 * Returns whether the segment's checksums are good. Only a good segment is counted in
 * software_checksums, because a bad one may be checked twice.
 */
PRPR_INLINE bool prpr_verify(const struct rte_mbuf *mbuf, const struct prpr_segment *segment,
			     struct prpr_engine *engine)
{
	const uint8_t *ip = segment->frame + segment->at.l3;
	const uint8_t *tcp = segment->frame + segment->at.l4;
	const uint32_t length = segment->at.payload - segment->at.l4 + segment->length;
	const uint8_t *place = prpr_take_place(engine);
	uint64_t sum;

	if (!segment->at.ipv6 && !prpr_ip_vouched(mbuf, &segment->at) &&
	    prpr_fold(prpr_sum_ipv4_header(ip)) != UINT16_MAX)
		return false;
	if (prpr_tcp_vouched(mbuf, &segment->at)) {
		if (place)
			prpr_prefetch_place(place);
		return true;
	}
	sum = place ? prpr_sum_prefetching(tcp, length, place) : prpr_sum(tcp, length);
	if (prpr_fold(sum + prpr_sum_pseudo_header(ip, segment->at.ipv6, length)) != UINT16_MAX)
		return false;
	engine->counters[PRPR_software_checksums]++;
	return true;
}

#endif
