// SPDX-License-Identifier: BSD-3-Clause
#include <rte_vhost.h>

#include "prefetch.h"
#include "prpr/ring.h"

enum {
	WRAP_COUNTER = 1 << 15,
	PACKED_AVAILABLE = 1 << VRING_PACKED_DESC_F_AVAIL,
	PACKED_USED = 1 << VRING_PACKED_DESC_F_USED,
	/* Prefetch at most this many bytes ahead, or a line may be evicted before it is written. */
	REACH = 80 << 10,
	/* This covers the virtio header and a packet's own headers, at any alignment. */
	HEAD_BYTES = 3 * PRPR_LINE_BYTES,
};

#define LOAD_ONCE(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

struct buffer {
	uint64_t address;
	uint32_t length;
};

PRPR_INLINE bool holds(uint64_t start, uint64_t size, uint64_t address, uint64_t bytes)
{
	return address - start < size && bytes <= size - (address - start);
}

static bool mapped(const struct rte_vhost_memory *memory, const void *table, size_t bytes,
		   size_t alignment)
{
	for (uint32_t i = 0; i < memory->nregions; i++) {
		const struct rte_vhost_mem_region *region = &memory->regions[i];

		if (holds(region->host_user_addr, region->size, (uintptr_t)table, bytes))
			return (uintptr_t)table % alignment == 0;
	}
	return false;
}

/* Returns NULL unless all @bytes are the guest's. */
PRPR_INLINE const uint8_t *translate(const struct rte_vhost_memory *memory, uint64_t address,
				     uint32_t bytes)
{
	for (uint32_t i = 0; i < memory->nregions; i++) {
		const struct rte_vhost_mem_region *region = &memory->regions[i];
		const uintptr_t host = address - region->guest_phys_addr + region->host_user_addr;

		if (likely(holds(region->guest_phys_addr, region->size, address, bytes)))
			return (const uint8_t *)host; /* NOLINT(performance-no-int-to-ptr) */
	}
	return NULL;
}

bool prpr_ring_init(struct prpr_ring *ring, const struct rte_vhost_memory *memory,
		    const struct rte_vhost_vring *vring, bool packed)
{
	const size_t size = vring->size;

	*ring = (struct prpr_ring){
		.memory = memory,
		.descriptors = vring->desc,
		.available = packed ? NULL : vring->avail,
		.size = vring->size,
	};
	/* Split and packed descriptors have the same size, so one check serves both. */
	if (!size || size > WRAP_COUNTER ||
	    !mapped(memory, vring->desc, size * sizeof(*vring->desc), VRING_DESC_ALIGN_SIZE))
		return false;
	return packed || (rte_is_power_of_2(vring->size) &&
			  mapped(memory, vring->avail, sizeof(*vring->avail) + size * sizeof(uint16_t),
				 VRING_AVAIL_ALIGN_SIZE));
}

/* A split ring's positions count to 2^16, and a packed ring's through two laps. */
PRPR_INLINE uint32_t period(const struct prpr_ring *ring)
{
	return ring->available ? UINT16_MAX + 1U : 2U * ring->size;
}

PRPR_INLINE uint16_t position_of(const struct prpr_ring *ring, uint16_t next)
{
	if (ring->available)
		return next;
	return (uint16_t)(next % WRAP_COUNTER % ring->size + (next & WRAP_COUNTER ? 0 : ring->size));
}

/*
 * Returns an upper bound on the buffers that the guest has posted. A packed ring has no index to
 * tell, so there find_buffer() checks each descriptor's flags.
 */
PRPR_INLINE uint32_t most_posted(const struct prpr_ring *ring, uint16_t position)
{
	const struct vring_avail *available = ring->available;
	const uint16_t posted = available ? LOAD_ONCE(available->idx) - position : ring->size;

	return RTE_MIN(posted, ring->size);
}

/* Returns false if the buffer has not been posted. @position may exceed period() by a lap. */
PRPR_INLINE bool find_buffer(const struct prpr_ring *ring, uint32_t position, struct buffer *buffer)
{
	const struct vring_avail *available = ring->available;
	const struct vring_packed_desc *packed = ring->descriptors;
	uint16_t posted = PACKED_AVAILABLE;

	if (available) {
		const struct vring_desc *split = ring->descriptors;
		const uint16_t mask = ring->size - 1;

		split += LOAD_ONCE(available->ring[position & mask]) & mask;
		*buffer = (struct buffer){ LOAD_ONCE(split->addr), LOAD_ONCE(split->len) };
		return true;
	}
	for (; position >= ring->size; position -= ring->size)
		posted ^= PACKED_AVAILABLE | PACKED_USED;
	packed += position;
	*buffer = (struct buffer){ LOAD_ONCE(packed->addr), LOAD_ONCE(packed->len) };
	return (LOAD_ONCE(packed->flags) & (PACKED_AVAILABLE | PACKED_USED)) == posted;
}

/* Forgets the buffers that the library has filled since the last call. */
static void catch_up(struct prpr_ring *ring, uint16_t position)
{
	const uint32_t filled =
		position - ring->position + (position < ring->position ? period(ring) : 0);

	if (filled > ring->ahead)
		ring->ahead = ring->offset = 0;
	else
		ring->ahead -= filled;
	ring->position = position;
}

/* Returns the next place in @buffer, or NULL, and moves on. */
PRPR_INLINE const void *take_place(struct prpr_ring *ring, struct buffer buffer)
{
	const uint32_t start = RTE_MIN(ring->offset, buffer.length - PRPR_PLACE_BYTES);

	/* Each segment prefetches only one place, so skip a remainder of less than half a place. */
	ring->offset += PRPR_PLACE_BYTES;
	if (ring->offset + PRPR_PLACE_BYTES / 2 > buffer.length) {
		ring->ahead++;
		ring->offset = 0;
	}
	if (buffer.length < PRPR_PLACE_BYTES)
		return NULL;
	return translate(ring->memory, buffer.address + start, PRPR_PLACE_BYTES);
}

unsigned int prpr_ring_places(struct prpr_ring *ring, uint16_t next, const void **places,
			      unsigned int count)
{
	struct buffer buffer;
	unsigned int found = 0;
	uint32_t posted;

	catch_up(ring, position_of(ring, next));
	posted = most_posted(ring, ring->position);
	while (count-- && ring->ahead < posted &&
	       find_buffer(ring, ring->position + ring->ahead, &buffer)) {
		/*
		 * A guest's buffers are all about the same size, so this estimates the bytes ahead.
		 */
		if ((uint64_t)ring->ahead * buffer.length + ring->offset >= REACH)
			break;
		places[found] = take_place(ring, buffer);
		found += places[found] != NULL;
	}
	return found;
}

/*
 * Prefetching for unmerged packets saves up to 4% on Ice Lake. On Zen it saves 1.5% if the guest
 * runs on a distant core, but costs 1% on a nearby one.
 */
bool prpr_ring_prefetch_pays(void)
{
	return !prpr_cpu_is_amd();
}

unsigned int prpr_ring_prefetch(const struct prpr_ring *ring, uint16_t next, unsigned int count)
{
	const uint16_t position = position_of(ring, next);
	struct buffer buffer;
	unsigned int done;

	count = RTE_MIN(count, most_posted(ring, position));
	for (done = 0; done < count && find_buffer(ring, position + done, &buffer); done++) {
		const uint8_t *start = translate(ring->memory, buffer.address, HEAD_BYTES);

		if (unlikely(!start))
			break;
#pragma GCC unroll 3
		for (uint32_t at = 0; at < HEAD_BYTES; at += PRPR_LINE_BYTES)
			prpr_prefetch_line(start + at, PRPR_SHARE);
	}
	return done;
}
