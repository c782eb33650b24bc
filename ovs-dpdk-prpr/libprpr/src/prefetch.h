/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching a guest's buffers before they are written. */
#ifndef PRPR_PREFETCH_H
#define PRPR_PREFETCH_H

#include "prpr/engine.h"
#include "wire.h"

enum { PRPR_LINE_BYTES = 64 };

enum prpr_prefetch {
	PRPR_NO_PREFETCH,
	/*
	 * Fetches for reading into the second-level cache, which leaves the first to the packets.
	 */
	PRPR_SHARE,
	/* Fetches for writing, which takes the line from the guest's CPU. Old CPUs ignore it. */
	PRPR_OWN,
};

PRPR_INLINE bool prpr_cpu_is_amd(void)
{
#ifdef __x86_64__
	return __builtin_cpu_is("amd");
#else
	return false;
#endif
}

PRPR_INLINE void prpr_prefetch_line(const uint8_t *line, enum prpr_prefetch kind)
{
	if (kind == PRPR_SHARE) {
		__builtin_prefetch(line, 0, 2);
	} else if (kind == PRPR_OWN) {
#ifdef __x86_64__
		__asm__ volatile("prefetchw %0" : : "m"(*line));
#else
		__builtin_prefetch(line, 1);
#endif
	}
}

PRPR_INLINE void prpr_prefetch_place(const uint8_t *place)
{
#pragma GCC unroll 23
	for (uint32_t at = 0; at < PRPR_PLACE_BYTES; at += PRPR_LINE_BYTES)
		prpr_prefetch_line(place + at, PRPR_OWN);
}

#endif
