/* SPDX-License-Identifier: BSD-3-Clause */
/* The Internet checksum. Sums are in the wire's byte order, and unfolded. */
#ifndef PRPR_CHECKSUM_H
#define PRPR_CHECKSUM_H

#include "wire.h"

/* Returns the sum of @length bytes, which must be at most 65,535. */
uint64_t prpr_sum(const uint8_t *data, uint32_t length);

/* Works like prpr_sum() on any CPU. prpr_sum() falls back to it where there is no AVX2. */
uint64_t prpr_sum_baseline(const uint8_t *data, uint32_t length);

/* Works like prpr_sum(), and meanwhile prefetches up to PRPR_PLACE_BYTES from @place. */
uint64_t prpr_sum_prefetching(const uint8_t *data, uint32_t length, const uint8_t *place);

/* Sums a short field whose @length is a multiple of four. */
PRPR_INLINE uint64_t prpr_sum_words(const uint8_t *data, uint32_t length)
{
	uint64_t sum = 0;

	for (uint32_t at = 0; at < length; at += 4)
		sum += load32(data + at);
	return sum;
}

/* This is unrolled by hand, because GCC's -O2 would keep a loop. */
PRPR_INLINE uint64_t prpr_sum_ipv4_header(const uint8_t *ip)
{
	return (uint64_t)load32(ip) + load32(ip + 4) + load32(ip + 8) + load32(ip + 12) +
	       load32(ip + 16);
}

PRPR_INLINE uint16_t prpr_fold(uint64_t sum)
{
	uint32_t half;

	/* Adding a value to its own rotation leaves the end-around sum in the upper half. */
	half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);
	return (uint16_t)((half + (half << 16 | half >> 16)) >> 16);
}

PRPR_INLINE uint64_t prpr_sum_pseudo_header(const uint8_t *ip, bool ipv6, uint32_t tcp_length)
{
	const uint64_t addresses = ipv6 ? prpr_sum_words(ip + IP6_ADDRESSES, 32) :
					  prpr_sum_words(ip + IP4_ADDRESSES, 8);

	return addresses + rte_cpu_to_be_32(tcp_length + PROTO_TCP);
}

#endif
