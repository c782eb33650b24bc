/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Step 3: which new flows are worth holding.
 *
 * Normally all are. But in a flood of flows that send one segment each, holding merges nothing, and
 * takes PMD time and cache from other guests. A flow is then held only from its second segment.
 */
#ifndef PRPR_FLOOD_H
#define PRPR_FLOOD_H

#include "wire.h"

enum {
	/* A hash has this many bits below those that choose its bucket. */
	PRPR_TAG_BITS = 8,
	/* One merged packet makes up for this many segments that found no partner. */
	PRPR_MERGE_CREDIT = 8,
};

struct prpr_flood {
	uint8_t *tags;	    /* For each bucket, the low hash bits of the last flow not held. */
	uint32_t lonely;    /* Segments that found no partner, less the credits. */
	uint32_t threshold; /* A flood lasts while `lonely` is at least this. */
};

PRPR_INLINE void prpr_flood_lonely(struct prpr_flood *flood)
{
	flood->lonely += flood->lonely < 2 * flood->threshold;
}

PRPR_INLINE void prpr_flood_merged(struct prpr_flood *flood)
{
	flood->lonely = flood->lonely > PRPR_MERGE_CREDIT ? flood->lonely - PRPR_MERGE_CREDIT : 0;
}

/* Whether to hold a segment whose flow has @hash and is not in the table. */
PRPR_INLINE bool prpr_flood_admits(struct prpr_flood *flood, uint32_t hash)
{
	uint8_t *tag = &flood->tags[hash >> PRPR_TAG_BITS];

	if (flood->lonely < flood->threshold || *tag == (uint8_t)hash)
		return true;
	*tag = (uint8_t)hash;
	prpr_flood_lonely(flood);
	return false;
}

#endif
