// SPDX-License-Identifier: BSD-3-Clause
/* The vectorized sums against the plain one. */
#include "check.h"
#include "checksum.h"
#include "packet.h"
#include "prpr/engine.h"

static void compare(size_t offset, uint32_t length, bool ones)
{
	static const uint8_t place[PRPR_PLACE_BYTES];
	uint8_t *buffer = malloc(offset + length + !length), *data = buffer + offset;
	uint16_t wanted;

	CHECK(buffer);
	for (uint32_t i = 0; i < length; i++)
		data[i] = ones ? 0xff : (uint8_t)(((i + length) * 2654435761U) >> 24);
	wanted = rte_cpu_to_be_16(plain_sum(0, data, length));
	EQUAL(prpr_fold(prpr_sum(data, length)), wanted);
	EQUAL(prpr_fold(prpr_sum_baseline(data, length)), wanted);
	EQUAL(prpr_fold(prpr_sum_prefetching(data, length, place)), wanted);
	free(buffer);
}

CASE(sums_agree_at_every_length_and_alignment)
{
	for (uint32_t length = 0; length < 1600; length++)
		for (size_t offset = 0; offset < 32; offset++)
			compare(offset, length, false);
}

CASE(the_longest_sums_do_not_overflow)
{
	for (uint32_t length = UINT16_MAX - 70; length <= UINT16_MAX; length++)
		compare(1, length, true);
}
