/* SPDX-License-Identifier: BSD-3-Clause */
/* Step 1: find a frame's TCP segment. No byte outside the frame is read. */
#ifndef PRPR_PARSE_H
#define PRPR_PARSE_H

#include <rte_branch_prediction.h>
#include <rte_mbuf_core.h>

#include "prpr/engine.h"
#include "wire.h"

enum {
	PRPR_MAX_TAGS = 2,
	PRPR_MIN_MSS = 8,
	PRPR_ENDING_FLAGS = FLAG_PSH | FLAG_FIN,
};

enum prpr_kind {
	PRPR_OTHER,  /* Cannot belong to a TCP flow that we hold. */
	PRPR_OPAQUE, /* May be TCP, but only its addresses are known: `l3` and `ipv6` are set. */
	PRPR_TCP,
};

/* Where the headers are, in bytes from the start of the frame. */
struct prpr_layout {
	uint16_t l3;
	uint16_t l4;
	uint16_t payload;
	bool ipv6;
};

struct prpr_segment {
	const uint8_t *frame;
	struct prpr_layout at;
	uint32_t length; /* Of the payload, without Ethernet padding. */
	uint8_t flags;
};

/* @end is where the IP header says that the packet ends. */
PRPR_INLINE enum prpr_kind prpr_parse_tcp(struct prpr_segment *segment, uint32_t l4, uint32_t end,
					  uint32_t size)
{
	const uint8_t *tcp = segment->frame + l4;
	uint32_t payload;

	if (unlikely(end > size || l4 + TCP_BYTES > end))
		return PRPR_OPAQUE;
	payload = l4 + (tcp[TCP_DATA_OFFSET] >> 4) * 4U;
	if (unlikely(payload < l4 + TCP_BYTES || payload > end))
		return PRPR_OPAQUE;

	segment->at.l4 = (uint16_t)l4;
	segment->at.payload = (uint16_t)payload;
	segment->length = end - payload;
	segment->flags = tcp[TCP_FLAG_BITS];
	return PRPR_TCP;
}

PRPR_INLINE enum prpr_kind prpr_parse_ipv4(struct prpr_segment *segment, uint32_t l3, uint32_t size)
{
	const uint8_t *ip = segment->frame + l3;

	if (size < l3 + IP4_BYTES || ip[IP4_PROTOCOL] != PROTO_TCP)
		return PRPR_OTHER;
	segment->at.l3 = (uint16_t)l3;
	segment->at.ipv6 = false;
	if (unlikely(ip[0] != IP4_NO_OPTIONS || (load16(ip + IP4_FRAGMENT) & ~RTE_BE16(IP4_DF))))
		return PRPR_OPAQUE;
	return prpr_parse_tcp(segment, l3 + IP4_BYTES, l3 + get16(ip + IP4_LENGTH), size);
}

PRPR_INLINE enum prpr_kind prpr_parse_ipv6(struct prpr_segment *segment, uint32_t l3, uint32_t size)
{
	const uint8_t *frame = segment->frame;
	uint32_t l4 = l3 + IP6_BYTES;
	uint8_t next;

	if (size < l4 || frame[l3] >> 4 != 6)
		return PRPR_OTHER;
	segment->at.l3 = (uint16_t)l3;
	segment->at.ipv6 = true;
	for (next = frame[l3 + IP6_NEXT]; unlikely(next != PROTO_TCP);) {
		/*
		 * A routing header changes the checksum's pseudo-header. Fragment and
		 * authentication headers describe a single packet, so they cannot merge.
		 */
		if (next == PROTO_ROUTING || next == PROTO_FRAGMENT || next == PROTO_AH)
			return PRPR_OPAQUE;
		if (next != PROTO_HOP_BY_HOP && next != PROTO_DESTINATION)
			return PRPR_OTHER;
		if (l4 + 2 > size)
			return PRPR_OPAQUE;
		next = frame[l4];
		l4 += (frame[l4 + 1] + 1U) * 8;
		if (l4 > PRPR_HEADER_ROOM)
			return PRPR_OPAQUE;
	}
	return prpr_parse_tcp(segment, l4, l3 + IP6_BYTES + get16(frame + l3 + IP6_LENGTH), size);
}

/* This reads only the first mbuf, so a TCP packet that spans several is PRPR_OPAQUE. */
PRPR_INLINE enum prpr_kind prpr_parse(const struct rte_mbuf *mbuf, struct prpr_segment *segment)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	const uint32_t size = mbuf->data_len;

	*segment = (struct prpr_segment){ .frame = frame };
	/* Untagged IPv4 is handled ahead of the loop, so that its offsets are constants. */
	if (likely(size >= ETH_BYTES && load16(frame + ETH_TYPE) == RTE_BE16(TYPE_IPV4)))
		return prpr_parse_ipv4(segment, ETH_BYTES, size);
	for (uint32_t l3 = ETH_BYTES; l3 <= ETH_BYTES + PRPR_MAX_TAGS * VLAN_BYTES && l3 <= size;
	     l3 += VLAN_BYTES) {
		const uint16_t type = get16(frame + l3 - 2);

		if (type == TYPE_IPV4)
			return prpr_parse_ipv4(segment, l3, size);
		if (type == TYPE_IPV6)
			return prpr_parse_ipv6(segment, l3, size);
		if (!is_vlan(type))
			break;
	}
	return PRPR_OTHER;
}

/* Whether a segment may be part of a merged packet, checksums aside. */
PRPR_INLINE bool prpr_mergeable(const struct rte_mbuf *mbuf, const struct prpr_segment *segment)
{
	/*
	 * Merging writes to the mbuf and its data, so neither may be shared. It also cannot carry
	 * out these offload requests.
	 */
	const uint64_t refused = RTE_MBUF_F_INDIRECT | RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN |
				 RTE_MBUF_F_TX_QINQ | RTE_MBUF_F_TX_TUNNEL_MASK;
	const uint8_t checked = FLAG_SYN | FLAG_RST | FLAG_URG | FLAG_CWR | FLAG_ACK;

	return segment->length && (segment->flags & checked) == FLAG_ACK &&
	       !(mbuf->ol_flags & refused) && mbuf->nb_segs == 1 && mbuf->refcnt == 1 &&
	       (likely(!RTE_MBUF_HAS_EXTBUF(mbuf)) || mbuf->shinfo->refcnt == 1);
}

/* Whether another segment could follow this one in a packet. */
PRPR_INLINE bool prpr_may_lead(const struct prpr_segment *segment)
{
	return segment->length >= PRPR_MIN_MSS && !(segment->flags & PRPR_ENDING_FLAGS);
}

#endif
