// SPDX-License-Identifier: BSD-3-Clause
/*
 * Stands in for a NIC, on virtio-user port 0, and for a guest on each of the other ports.
 *
 *   send SEGMENTS GUEST:FLOWS...
 *	Sends each guest that many segments, a burst to each in turn, spread over its flows. A guest
 *	reads all of its own, in order, and checks every byte. With "GUEST:FLOWS:stalled" it reads
 *	nothing, and so never refills its ring.
 *   drain GUEST
 *	Reads and checks what a stalled guest's ring holds.
 *
 * The answer to each line of input is, for each guest, the segments and the packets that it read.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "prpr_frames.h"

enum { NIC = 0, IN_FLIGHT = 8 * BURST, WORDS = MSS / sizeof(uint64_t), NAP_US = 20 };

struct guest {
	uint32_t flows;
	uint16_t port;
	bool stalled;
	uint32_t *next_index; /* By flow. NULL allows gaps. */
	uint64_t sent, segments, packets;
};

static struct rte_mempool *pool;

static void write_payload(uint8_t *place, uint16_t port, uint32_t flow, uint32_t sequence)
{
	const uint64_t first = (uint64_t)port << 56 | (uint64_t)flow << 32 | sequence;

	for (uint64_t word = first; word < first + WORDS; word++, place += sizeof(word))
		memcpy(place, &word, sizeof(word));
}

static struct rte_mbuf *next_segment(struct guest *guest)
{
	const uint32_t flow = guest->sent % guest->flows, index = guest->sent / guest->flows;
	const uint8_t push = index % TRAIN == TRAIN - 1 ? RTE_TCP_PSH_FLAG : 0;
	struct rte_mbuf *mbuf = new_mbuf(pool);
	struct headers *at = write_segment(mbuf, flow, index, MSS, RTE_TCP_ACK_FLAG | push);
	struct rte_ipv4_hdr ip = at->ip;

	at->ethernet.dst_addr.addr_bytes[RTE_ETHER_ADDR_LEN - 1] = (uint8_t)guest->port;
	write_payload((uint8_t *)(at + 1), guest->port, flow, index * MSS);
	at->tcp.cksum = rte_ipv4_udptcp_cksum(&ip, &at->tcp);
	at->ip.hdr_checksum = rte_ipv4_cksum(&ip);
	guest->sent++;
	return mbuf;
}

static void check(struct guest *guest, const struct rte_mbuf *packet)
{
	const struct headers *at = rte_pktmbuf_mtod(packet, const struct headers *);
	const uint32_t flow = (rte_be_to_cpu_32(at->ip.src_addr) & 0xff0000) |
			      (uint16_t)(rte_be_to_cpu_16(at->tcp.src_port) - FIRST_PORT);
	const uint32_t sequence = rte_be_to_cpu_32(at->tcp.sent_seq);
	const uint32_t segments = (packet->pkt_len - sizeof(*at)) / MSS;
	uint8_t expected[MSS], copy[MSS];

	if (packet->pkt_len != sizeof(*at) + (size_t)segments * MSS ||
	    packet->pkt_len != sizeof(at->ethernet) + rte_be_to_cpu_16(at->ip.total_length) ||
	    (segments > 1 && packet->tso_segsz != MSS))
		errx(1, "guest %u got a malformed packet of %u bytes", guest->port, packet->pkt_len);
	if (guest->next_index) {
		if (flow >= guest->flows || sequence != guest->next_index[flow] * MSS)
			errx(1, "guest %u, flow %u: byte %u is out of turn", guest->port, flow, sequence);
		guest->next_index[flow] += segments;
	}
	for (uint32_t done = 0; done < segments * MSS; done += MSS) {
		write_payload(expected, guest->port, flow, sequence + done);
		if (memcmp(rte_pktmbuf_read(packet, sizeof(*at) + done, MSS, copy), expected, MSS) != 0)
			errx(1, "guest %u, flow %u: wrong data after byte %u", guest->port, flow,
			     sequence + done);
	}
	guest->segments += segments;
	guest->packets++;
}

/* Returns whether anything came. */
static bool receive(struct guest *guest)
{
	struct rte_mbuf *burst[BURST];
	const uint16_t count = rte_eth_rx_burst(guest->port, 0, burst, BURST);

	/* The rule channel's HELLO is shorter than any of ours. */
	for (uint16_t i = 0; i < count; i++)
		if (burst[i]->pkt_len >= sizeof(struct headers))
			check(guest, burst[i]);
	rte_pktmbuf_free_bulk(burst, count);
	return count;
}

static void transfer(struct guest *guests, unsigned int n_guests, uint64_t total)
{
	const uint64_t patience = PATIENCE_SECONDS * rte_get_tsc_hz();
	uint64_t give_up = rte_rdtsc() + patience;
	uint16_t built = 0, gone = 0;
	struct rte_mbuf *burst[BURST];
	unsigned int turn = 0;
	bool finished = false;

	while (!finished) {
		struct guest *next = &guests[turn % n_guests];
		uint16_t taken;
		bool progress;

		if (gone == built && (next->stalled || next->sent - next->segments < IN_FLIGHT)) {
			for (gone = built = 0; built < BURST && next->sent < total; built++)
				burst[built] = next_segment(next);
			turn++;
		}
		taken = rte_eth_tx_burst(NIC, 0, burst + gone, built - gone);
		gone += taken;
		progress = taken;
		finished = gone == built;
		for (struct guest *guest = guests; guest < guests + n_guests; guest++) {
			progress |= !guest->stalled && receive(guest);
			finished &= (guest->stalled ? guest->sent : guest->segments) == total;
		}
		if (progress)
			give_up = rte_rdtsc() + patience;
		else if (rte_rdtsc() > give_up)
			errx(1, "the transfer has stopped: segments were lost");
		else
			usleep(NAP_US);
	}
}

static struct guest parse_guest(char *word)
{
	struct guest guest = { .port = (uint16_t)strtoul(strsep(&word, ":"), NULL, 10) };

	guest.flows = word ? (uint32_t)strtoul(strsep(&word, ":"), NULL, 10) : 1;
	guest.stalled = word;
	if (guest.port == NIC || !rte_eth_dev_is_valid_port(guest.port) || !guest.flows)
		errx(2, "there is no guest %u with %u flows", guest.port, guest.flows);
	return guest;
}

static void obey(char *line)
{
	const bool send = !strcmp(strsep(&line, " "), "send");
	const uint64_t total = send && line ? strtoull(strsep(&line, " "), NULL, 10) : 0;
	struct guest guests[RTE_MAX_ETHPORTS];
	unsigned int n_guests = 0;

	while (line && n_guests < RTE_DIM(guests))
		guests[n_guests++] = parse_guest(strsep(&line, " "));
	if (!n_guests)
		errx(2, "a request names no guest");

	for (unsigned int i = 0; send && i < n_guests; i++) {
		guests[i].next_index = calloc(guests[i].flows, sizeof(uint32_t));
		if (!guests[i].next_index)
			err(1, "calloc");
	}
	if (send)
		transfer(guests, n_guests, total);
	else
		while (receive(guests))
			;
	for (unsigned int i = 0; i < n_guests; i++) {
		printf("%" PRIu64 " %" PRIu64 " ", guests[i].segments, guests[i].packets);
		free(guests[i].next_index);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	char line[1024];
	uint16_t port;

	pool = start_dpdk(argc, argv, (RTE_MAX_ETHPORTS + 1) * RING);
	RTE_ETH_FOREACH_DEV(port)
		start_port(port, pool, true);
	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin))
		obey(line);
	return 0;
}
