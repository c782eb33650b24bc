// SPDX-License-Identifier: BSD-3-Clause
/* Finding a guest's buffers. Each table has an allocation of its exact size. */
#include <rte_vhost.h>

#include "prpr/ring.h"
#include "rig.h"

enum { DESCRIPTORS, AVAILABLE, BUFFERS, N_REGIONS };
enum { STRIDE = 8192, RAM = 64 * STRIDE, WRAP_COUNTER = 1 << 15, PLACE = PRPR_PLACE_BYTES };

static const uint64_t ram_address = 1ULL << 32;
static uint8_t ram[RAM];

static struct {
	struct rte_vhost_memory *memory;
	struct rte_vhost_vring vring;
	struct prpr_ring ring;
	bool packed;
	uint32_t first; /* The ring's position at the start, in buffers. */
	uint32_t posted;
} guest;

static void *add_region(unsigned int index, void *start, size_t size)
{
	guest.memory->regions[index] = (struct rte_vhost_mem_region){
		.guest_phys_addr = index == BUFFERS ? ram_address : (uint64_t)index * RAM,
		.host_user_addr = (uintptr_t)start,
		.size = size,
	};
	return start;
}

static bool init(void)
{
	return prpr_ring_init(&guest.ring, guest.memory, &guest.vring, guest.packed);
}

/* Returns the library's last_avail_idx once it has filled this many buffers. */
static uint16_t after(uint32_t filled)
{
	const uint32_t at = guest.first + filled, size = guest.vring.size;

	return (uint16_t)(guest.packed ? at % size | (at / size % 2 ? 0 : WRAP_COUNTER) : at);
}

static void start(bool packed, uint16_t size, uint32_t first)
{
	const size_t table = size * sizeof(struct vring_desc);
	const size_t list = sizeof(struct vring_avail) + size * sizeof(uint16_t);

	free(guest.vring.desc);
	free(guest.vring.avail);
	free(guest.memory);
	guest.memory = calloc(1, sizeof(*guest.memory) + N_REGIONS * sizeof(*guest.memory->regions));
	CHECK(guest.memory);
	guest.memory->nregions = N_REGIONS;
	guest.vring.desc = add_region(DESCRIPTORS, calloc(1, table), table);
	guest.vring.avail = add_region(AVAILABLE, calloc(1, list), list);
	add_region(BUFFERS, ram, RAM);
	guest.vring.size = size;
	guest.vring.avail->idx = (uint16_t)first;
	guest.packed = packed;
	guest.first = first;
	guest.posted = 0;
	CHECK(init());
}

static void post_at(uint64_t address, uint32_t length)
{
	const uint16_t next = after(guest.posted++), size = guest.vring.size;

	if (guest.packed) {
		const int bit = next & WRAP_COUNTER ? VRING_PACKED_DESC_F_AVAIL :
						      VRING_PACKED_DESC_F_USED;

		guest.vring.desc_packed[next % WRAP_COUNTER] =
			(struct vring_packed_desc){ address, length, 0, (uint16_t)(1 << bit) };
	} else {
		/* Descriptors need not be in the ring's order. */
		const uint16_t head = size - 1 - next % size;

		guest.vring.desc[head] = (struct vring_desc){ address, length, 0, 0 };
		guest.vring.avail->ring[next % size] = head;
		guest.vring.avail->idx++;
	}
}

/* Buffer N starts N strides into the RAM. */
static void post(unsigned int count, uint32_t length)
{
	while (count--)
		post_at(ram_address + guest.posted * STRIDE % RAM, length);
}

/* Returns the places as "buffer+offset". */
static const char *places(uint32_t filled, unsigned int count)
{
	static char text[PRPR_BURST * 16];
	const void *found[PRPR_BURST];
	size_t length = 0;

	count = prpr_ring_places(&guest.ring, after(filled), found, count);
	text[1] = '\0';
	for (unsigned int i = 0; i < count; i++) {
		const long at = (const uint8_t *)found[i] - ram;

		length += (size_t)sprintf(text + length, " %ld+%ld", at / STRIDE, at % STRIDE);
	}
	return text + 1;
}

#define PLACES(filled, count, wanted) CHECK(!strcmp(places(filled, count), wanted))
#define FOR_BOTH_LAYOUTS for (int packed = 0; packed < 2; packed++)

CASE(places_stay_within_each_posted_buffer)
{
	FOR_BOTH_LAYOUTS {
		start(packed, 8, 0);
		PLACES(0, PRPR_BURST, "");
		post(1, 1536);
		post(1, 2060);
		post(1, PLACE - 1);
		post(1, 4096);
		PLACES(0, PRPR_BURST, "0+0 1+0 3+0 3+1472 3+2624");
		EQUAL(prpr_ring_prefetch(&guest.ring, after(0), PRPR_BURST), 4);
		EQUAL(prpr_ring_prefetch(&guest.ring, after(1), 2), 2);
	}
}

CASE(no_place_is_found_twice_or_after_its_buffer_is_filled)
{
	FOR_BOTH_LAYOUTS {
		start(packed, 8, 0);
		post(8, 3000);
		PLACES(0, 3, "0+0 0+1472 1+0");
		PLACES(1, 2, "1+1472 2+0");
		PLACES(5, PRPR_BURST, "5+0 5+1472 6+0 6+1472 7+0 7+1472");
		PLACES(5, PRPR_BURST, "");
	}
}

CASE(places_reach_about_one_merged_packet_ahead)
{
	const void *found[PRPR_BURST];

	FOR_BOTH_LAYOUTS {
		start(packed, 64, 0);
		post(64, 2048);
		EQUAL(prpr_ring_places(&guest.ring, after(0), found, PRPR_BURST), PRPR_BURST);
		EQUAL(prpr_ring_places(&guest.ring, after(0), found, PRPR_BURST), 8);
		PLACES(2, PRPR_BURST, "40+0 41+0");
	}
}

CASE(places_follow_a_ring_as_it_wraps)
{
	FOR_BOTH_LAYOUTS {
		/* A packed ring's size need not be a power of two. */
		start(packed, packed ? 6 : 4, packed ? 0 : UINT16_MAX - 9);
		post(2, 2048);
		PLACES(0, PRPR_BURST, "0+0 1+0");
		for (uint32_t filled = 1; filled < 30; filled++) {
			char wanted[16];

			post(1, 2048);
			(void)sprintf(wanted, "%u+0", filled + 1);
			PLACES(filled, PRPR_BURST, wanted);
			EQUAL(prpr_ring_prefetch(&guest.ring, after(filled), PRPR_BURST), 2);
		}
	}
}

CASE(a_buffer_outside_the_guest_is_not_prefetched)
{
	FOR_BOTH_LAYOUTS {
		start(packed, 8, 0);
		post_at(ram_address - 1, PLACE);
		post_at(ram_address + RAM - PLACE + 1, PLACE);
		post_at(UINT64_MAX - 8, PLACE);
		post_at(ram_address + RAM - PLACE, PLACE);
		PLACES(0, PRPR_BURST, "63+6720");
		EQUAL(prpr_ring_prefetch(&guest.ring, after(0), PRPR_BURST), 0);
	}
}

CASE(a_ring_outside_the_guest_is_refused)
{
	FOR_BOTH_LAYOUTS {
		start(packed, 8, 0);
		guest.memory->regions[DESCRIPTORS].size--;
		CHECK(!init());

		start(packed, 8, 0);
		guest.memory->regions[AVAILABLE].size--;
		EQUAL(init(), packed);

		start(packed, 8, 0);
		guest.vring.size = 6;
		EQUAL(init(), packed);
		guest.vring.size = 0;
		CHECK(!init());
	}
}

static uint32_t noise(void)
{
	static uint64_t state;

	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 32);
}

CASE(a_hostile_ring_leads_only_to_the_guests_own_memory)
{
	FOR_BOTH_LAYOUTS {
		unsigned int total = 0;

		start(packed, 8, 0);
		for (unsigned int round = 0; round < 100000; round++) {
			const uint64_t near = ram_address - STRIDE + noise() % (RAM + 2 * STRIDE);
			const uint16_t next = round % 16 ? after(round / 16) : (uint16_t)noise();
			const void *found[PRPR_BURST];
			unsigned int count;

			guest.vring.desc[noise() % 8] = (struct vring_desc){
				round % 8 ? near : (uint64_t)noise() << 32 | noise(),
				noise() >> noise() % 32, (uint16_t)noise(), (uint16_t)noise()
			};
			guest.vring.avail->ring[noise() % 8] = (uint16_t)noise();
			guest.vring.avail->idx = (uint16_t)noise();
			CHECK(prpr_ring_prefetch(&guest.ring, next, PRPR_BURST) <= 8);
			count = prpr_ring_places(&guest.ring, next, found, PRPR_BURST);
			for (total += count; count--;)
				CHECK((uintptr_t)found[count] - (uintptr_t)ram <= RAM - PLACE);
		}
		CHECK(total > 1000);
	}
}
