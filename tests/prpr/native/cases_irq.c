// SPDX-License-Identifier: BSD-3-Clause
/* When an interrupt may wait. */
#include "prpr/irq.h"
#include "rig.h"

enum { INTERVAL_US = 1000, GAP_US = 100, RECORD = 16384, WARM_UP = 40 };

static struct prpr_irq rings[2];
static int32_t stream;
static int64_t now_us;

static void start(uint32_t ring_size)
{
	rings[0] = rings[1] = (struct prpr_irq){ .interval_us = INTERVAL_US, .ring_size = ring_size };
	stream = 0;
	now_us = 1000000;
}

/* Returns how long the packet's interrupt waits. One that does not wait is sent. */
static int64_t cross_with(enum prpr_direction direction, const struct packet *packet)
{
	static uint8_t frame[MAX_FRAME];
	struct rte_mbuf mbuf = { .buf_addr = frame, .nb_segs = 1 }, *burst = &mbuf;
	int64_t wait_us;

	mbuf.pkt_len = mbuf.data_len = (uint16_t)packet_write(packet, frame);
	now_us += GAP_US;
	wait_us = prpr_irq_burst(&rings[direction], &stream, direction, &burst, 1, now_us) - now_us;
	if (wait_us > 0)
		return wait_us;
	prpr_irq_fired(&rings[direction], now_us);
	return 0;
}

static int64_t cross(enum prpr_direction direction, uint16_t length, uint8_t flags)
{
	struct packet packet = packet_first(case_ipv6);

	packet.length = length;
	packet.flags = flags;
	return cross_with(direction, &packet);
}

/* Leaves a stream established, and both rings just interrupted. */
static void start_stream(enum prpr_direction direction, uint32_t ring_size)
{
	start(ring_size);
	for (int i = 0; i < WARM_UP; i++) {
		cross(direction, RECORD, ACK | PSH);
		cross(!direction, 0, ACK);
	}
	prpr_irq_fired(&rings[0], now_us);
	prpr_irq_fired(&rings[1], now_us);
}

CASE(a_stream_and_its_acks_wait_within_the_interval)
{
	for (int direction = 0; direction < 2; direction++) {
		int64_t wait_us;

		start_stream(direction, 1024);
		wait_us = cross(direction, RECORD, ACK | PSH);
		CHECK(wait_us > 0 && wait_us <= INTERVAL_US - GAP_US);
		CHECK(cross(direction, 1448, ACK) > 0);
		CHECK(cross(!direction, 0, ACK) > 0);
		now_us += INTERVAL_US;
		EQUAL(cross(direction, RECORD, ACK | PSH), 0);
	}
}

static void check_256_kib_do_not_wait(enum prpr_direction direction)
{
	for (int i = 0; i < 15; i++) {
		EQUAL(cross(direction, RECORD, ACK | PSH), 0);
		EQUAL(cross(!direction, 0, ACK), 0);
	}
	CHECK(cross(direction, RECORD, ACK | PSH) > 0);
}

CASE(the_first_256_kib_never_wait)
{
	start(1024);
	check_256_kib_do_not_wait(PRPR_FROM_GUEST);
}

CASE(requests_and_replies_never_wait)
{
	for (int direction = 0; direction < 2; direction++) {
		for (uint32_t size = 1; size <= 2 * RECORD; size *= 8) {
			start_stream(direction, 1024);
			EQUAL(cross(PRPR_TO_GUEST, 100, ACK | PSH), 0);
			cross(PRPR_FROM_GUEST, 0, ACK);
			for (int i = 0; i < 100; i++) {
				EQUAL(cross(PRPR_FROM_GUEST, size, ACK | PSH), 0);
				EQUAL(cross(PRPR_TO_GUEST, 0, ACK), 0);
				EQUAL(cross(PRPR_TO_GUEST, size, ACK | PSH), 0);
			}
		}
	}
}

/* Sends a request, and returns how many records of its reply go before an ACK waits. */
static int records_before_a_wait(void)
{
	int records = 0;

	EQUAL(cross(PRPR_TO_GUEST, 100, ACK | PSH), 0);
	do {
		cross(PRPR_FROM_GUEST, RECORD, ACK | PSH);
		records++;
	} while (!cross(PRPR_TO_GUEST, 0, ACK) && records < WARM_UP);
	return records;
}

CASE(a_busy_servers_large_replies_wait_after_64_kib)
{
	start_stream(PRPR_FROM_GUEST, 1024);
	for (int request = 0; request < 10; request++)
		EQUAL(records_before_a_wait(), 4);
	now_us += INTERVAL_US;
	EQUAL(records_before_a_wait(), 16);
}

CASE(replies_below_64_kib_never_wait)
{
	start_stream(PRPR_FROM_GUEST, 1024);
	for (int request = 0; request < 100; request++) {
		EQUAL(cross(PRPR_TO_GUEST, 100, ACK | PSH), 0);
		EQUAL(cross(PRPR_FROM_GUEST, 60000, ACK | PSH), 0);
		EQUAL(cross(PRPR_TO_GUEST, 0, ACK), 0);
	}
}

CASE(signals_within_a_stream_never_wait)
{
	struct packet other = packet_first(case_ipv6);

	start_stream(PRPR_FROM_GUEST, 1024);
	other.length = 0;
	other.option = MULTIPATH;
	/* Its bytes are no option, though they look like one. */
	other.timestamp = SACK * 0x01010101;
	EQUAL(cross_with(PRPR_TO_GUEST, &other), 0);
	other.protocol = 17;
	EQUAL(cross_with(PRPR_TO_GUEST, &other), 0);
	CHECK(cross(PRPR_TO_GUEST, 0, ACK) > 0);
}

CASE(congestion_starts_a_stream_anew_unless_it_is_the_other_ways)
{
	struct packet signals[3];

	for (size_t i = 0; i < RTE_DIM(signals); i++) {
		signals[i] = packet_first(case_ipv6);
		signals[i].length = 0;
	}
	signals[0].flags |= ECE;
	signals[1].option = signals[2].option = SACK;
	signals[2].timestamp = 0;
	for (int direction = 0; direction < 2; direction++) {
		for (size_t i = 0; i < RTE_DIM(signals); i++) {
			start_stream(direction, 1024);
			EQUAL(cross_with(direction, &signals[i]), 0);
			CHECK(cross(!direction, 0, ACK) > 0);
			EQUAL(cross_with(!direction, &signals[i]), 0);
			check_256_kib_do_not_wait(direction);
		}
	}
}

CASE(a_stream_outlasts_some_other_traffic_and_fades_under_more)
{
	struct packet ack = packet_first(case_ipv6), udp = ack;
	const struct {
		const struct packet *packet;
		enum prpr_direction direction;
	} others[] = { { &ack, PRPR_TO_GUEST }, { &udp, PRPR_TO_GUEST }, { &udp, PRPR_FROM_GUEST } };

	ack.length = 0;
	ack.flags = ACK;
	udp.protocol = 17;
	for (size_t other = 0; other < RTE_DIM(others); other++) {
		start_stream(PRPR_TO_GUEST, 1024);
		for (int i = 0; i < 200; i++)
			EQUAL(cross_with(others[other].direction, others[other].packet), 0);
		prpr_irq_fired(&rings[PRPR_TO_GUEST], now_us);
		CHECK(cross(PRPR_TO_GUEST, 1448, ACK) > 0);
		for (int i = 0; i < 4400; i++)
			cross_with(others[other].direction, others[other].packet);
		EQUAL(stream, 0);
	}
}

CASE(a_handshake_never_waits)
{
	start_stream(PRPR_FROM_GUEST, 1024);
	EQUAL(cross(PRPR_TO_GUEST, 0, SYN), 0);
	EQUAL(cross(PRPR_TO_GUEST, 0, ACK), 0);
}

CASE(bursts_two_microseconds_apart_can_wait)
{
	int waits = 0;

	start(1024);
	for (int i = 0; i < 200; i++) {
		now_us -= GAP_US - 2;
		waits += cross(PRPR_FROM_GUEST, RECORD, ACK | PSH) > 0 && i >= 100;
	}
	CHECK(waits > 90);
}

CASE(a_records_small_tail_keeps_the_stream_but_a_few_end_it)
{
	start(1024);
	for (int i = 0; i < WARM_UP; i++) {
		cross(PRPR_FROM_GUEST, 15928, ACK | PSH);
		cross(PRPR_FROM_GUEST, 478, ACK | PSH);
	}
	prpr_irq_fired(&rings[PRPR_FROM_GUEST], now_us);
	CHECK(cross(PRPR_FROM_GUEST, 478, ACK | PSH) > 0);
	for (int i = 0; i < 2; i++)
		cross(PRPR_FROM_GUEST, 478, ACK | PSH);
	EQUAL(cross(PRPR_FROM_GUEST, 478, ACK | PSH), 0);
}

CASE(a_filling_ring_interrupts)
{
	start_stream(PRPR_TO_GUEST, 256);
	CHECK(cross(PRPR_TO_GUEST, 60000, ACK) > 0);
	EQUAL(cross(PRPR_TO_GUEST, 60000, ACK), 0);
}

CASE(a_stalled_sender_waits_only_a_few_of_its_own_gaps)
{
	start(1024);
	rings[PRPR_FROM_GUEST].interval_us = PRPR_MAX_TIMEOUT_US;
	/* It sends again only after each interrupt. The wait must not feed on itself. */
	for (int i = 0; i < 200; i++) {
		const int64_t wait_us = cross(PRPR_FROM_GUEST, RECORD, ACK | PSH);

		CHECK(i < 100 || (wait_us > 0 && wait_us <= 5L * GAP_US));
		now_us += wait_us;
		prpr_irq_fired(&rings[PRPR_FROM_GUEST], now_us);
	}
}
