// SPDX-License-Identifier: BSD-3-Clause
#include <rte_branch_prediction.h>

#include "checksum.h"
#include "prefetch.h"

enum { WIDEST = 32 };

#define ONES_8 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff

/* A vector loaded from the right offset here masks off the start or the end of another. */
static const uint8_t masks[3 * WIDEST] = { [WIDEST] = ONES_8, ONES_8, ONES_8, ONES_8 };

static uint64_t sum_odd_byte(const uint8_t *data, uint32_t length)
{
	return length & 1 ? rte_cpu_to_be_16((uint16_t)(data[length - 1] << 8)) : 0;
}

static uint64_t sum_short(const uint8_t *data, uint32_t length)
{
	const uint32_t words = length & ~3U;

	return prpr_sum_words(data, words) + (length & 2 ? load16(data + words) : 0) +
	       sum_odd_byte(data, length);
}

/*
 * Defines a function that sums with vectors of @bytes bytes.
 *
 * Each 32-bit lane keeps two totals: of whole words, which may wrap, and of their upper halves,
 * which cannot. The total of the lower halves follows from these two, so each vector costs only a
 * shift and two additions.
 *
 * A TCP header is seldom aligned to a vector, and a load that crosses a cache line costs double. So
 * the loop takes the aligned middle, and each end is one masked load from within the data.
 *
 * The CPU can track only a few cache misses at once. The prefetches are spread over the loop so
 * that it keeps adding while they are in flight; issued together, they would stall it.
 */
#define DEFINE_SUM(name, bytes)                                                      \
	PRPR_INLINE uint64_t name(const uint8_t *data, uint32_t length,              \
				  enum prpr_prefetch kind, const uint8_t *place)     \
	{                                                                            \
		typedef uint32_t lanes __attribute__((vector_size(bytes)));          \
		const uint32_t head = -(uintptr_t)data & (sizeof(lanes) - 2);        \
		const uint32_t even = length & ~1U;                                  \
		const uint32_t tail = (even - head) % sizeof(lanes);                 \
		const uint8_t *at, *end;                                             \
		lanes whole, upper, a, b;                                            \
		uint32_t sum = 0;                                                    \
                                                                                     \
		if (length < sizeof(lanes))                                          \
			return sum_short(data, length);                              \
		memcpy(&a, data, sizeof(a));                                         \
		memcpy(&whole, &masks[2 * WIDEST - head], sizeof(whole));            \
		a &= whole;                                                          \
		memcpy(&b, data + even - sizeof(b), sizeof(b));                      \
		memcpy(&whole, &masks[WIDEST - sizeof(b) + tail], sizeof(whole));    \
		b &= whole;                                                          \
		whole = a + b;                                                       \
		upper = (a >> 16) + (b >> 16);                                       \
                                                                                     \
		at = data + head;                                                    \
		end = data + even - tail;                                            \
		if ((size_t)(end - at) & sizeof(a)) {                                \
			memcpy(&a, at, sizeof(a));                                   \
			whole += a;                                                  \
			upper += a >> 16;                                            \
			at += sizeof(a);                                             \
		}                                                                    \
		_Pragma("GCC unroll 2")                                              \
		for (; at != end; at += 2 * sizeof(a)) {                             \
			memcpy(&a, at, sizeof(a));                                   \
			memcpy(&b, at + sizeof(a), sizeof(b));                       \
			if (kind != PRPR_NO_PREFETCH) {                              \
				prpr_prefetch_line(place, kind);                     \
				place += 2 * sizeof(a);                              \
			}                                                            \
			whole += a + b;                                              \
			upper += (a >> 16) + (b >> 16);                              \
		}                                                                    \
		whole += upper - (upper << 16);                                      \
		for (size_t lane = 0; lane < sizeof(a) / sizeof(uint32_t); lane++)   \
			sum += whole[lane];                                          \
		return sum + sum_odd_byte(data, length);                             \
	}

DEFINE_SUM(sum_narrow, 16)

uint64_t prpr_sum_baseline(const uint8_t *data, uint32_t length)
{
	return sum_narrow(data, length, PRPR_NO_PREFETCH, NULL);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

AVX2 DEFINE_SUM(sum_wide, 32)

AVX2 static uint64_t sum_avx2(const uint8_t *data, uint32_t length)
{
	return sum_wide(data, length, PRPR_NO_PREFETCH, NULL);
}

AVX2 static uint64_t sum_avx2_prefetching(const uint8_t *data, uint32_t length,
					  const uint8_t *place)
{
	/*
	 * Within this loop, prefetching for writing is faster on Zen, and for reading on Ice Lake.
	 */
	if (prpr_cpu_is_amd())
		return sum_wide(data, length, PRPR_OWN, place);
	return sum_wide(data, length, PRPR_SHARE, place);
}
#endif

uint64_t prpr_sum(const uint8_t *data, uint32_t length)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return sum_avx2(data, length);
#endif
	return prpr_sum_baseline(data, length);
}

uint64_t prpr_sum_prefetching(const uint8_t *data, uint32_t length, const uint8_t *place)
{
#ifdef __x86_64__
	/*
	 * The loop prefetches one cache line for each that it sums. Use it only if that covers most
	 * of the place and does not run far past its end.
	 */
	if (likely(length > PRPR_PLACE_BYTES / 2 && length < PRPR_PLACE_BYTES + PRPR_LINE_BYTES &&
		   __builtin_cpu_supports("avx2")))
		return sum_avx2_prefetching(data, length, place);
#endif
	prpr_prefetch_place(place);
	return prpr_sum(data, length);
}
