/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching a guest's buffers before they are written. */
#ifndef PRPR_PREFETCH_H
#define PRPR_PREFETCH_H

#include "prpr/engine.h"
#include "wire.h"

enum { PRPR_LINE_BYTES = 64 };

/* As far as the second-level cache. This leaves the first to what is being read meanwhile. */
PRPR_INLINE void prpr_prefetch_line(const uint8_t *line)
{
	__builtin_prefetch(line, 0, 2);
}

/* Takes a whole place away from the guest's CPU. Old x86-64 CPUs ignore the instruction. */
PRPR_INLINE void prpr_prefetch_place(const uint8_t *place)
{
#pragma GCC unroll 23
	for (uint32_t at = 0; at < PRPR_PLACE_BYTES; at += PRPR_LINE_BYTES) {
#ifdef __x86_64__
		__asm__ volatile("prefetchw %0" : : "m"(place[at]));
#else
		__builtin_prefetch(place + at, 1);
#endif
	}
}

#endif
