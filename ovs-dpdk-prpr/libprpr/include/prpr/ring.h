/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A look at the buffers that a guest has posted in a receive ring, so that they can be in the
 * cache before the vhost library copies into them.
 *
 * Nothing is written to the ring, and nothing read from it affects a packet. The guest may change
 * it at any time: only the ring is loaded from, and only the guest's own memory is prefetched.
 * Addresses must be guest physical, not an IOMMU's.
 *
 * Below, @next is the ring's last_avail_idx, as rte_vhost_get_vring_base() gives it.
 */
#ifndef PRPR_RING_H
#define PRPR_RING_H

#include <stdbool.h>
#include <stdint.h>

struct rte_vhost_memory;
struct rte_vhost_vring;

/* The members are private. */
struct prpr_ring {
	const struct rte_vhost_memory *memory;
	const void *descriptors;
	const void *available; /* NULL in a packed ring. */
	uint16_t size;
	uint16_t position; /* Where the next unfilled buffer was at the last call. */
	uint32_t ahead;	   /* Buffers from `position` on that have been returned as places. */
	uint32_t offset;   /* Bytes of the following buffer that have been returned. */
};

/*
 * Returns false unless the ring lies within @memory. Otherwise @ring may be used for as long as
 * @memory exists and its regions are mapped.
 */
bool prpr_ring_init(struct prpr_ring *ring, const struct rte_vhost_memory *memory,
		    const struct rte_vhost_vring *vring, bool packed);

/*
 * Finds up to @count places for prpr_push_prefetching(), and returns how many. Each call goes on
 * where the last ended, until it is about one merged packet ahead of @next.
 */
unsigned int prpr_ring_places(struct prpr_ring *ring, uint16_t next, const void **places,
			      unsigned int count);

/* Prefetches the starts of up to @count buffers, one for each packet. Returns how many. */
unsigned int prpr_ring_prefetch(const struct prpr_ring *ring, uint16_t next, unsigned int count);

/* Whether prpr_ring_prefetch() is worth calling on this CPU. */
bool prpr_ring_prefetch_pays(void);

#endif
