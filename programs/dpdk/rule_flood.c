// SPDX-License-Identifier: BSD-3-Clause
/*
 * Sends small packets through OVS from one virtio-user port to a second, while a third floods.
 *
 * Each line of input is "BURSTS [HEX]...". With each burst go FLOOD_BURSTS of the frames, in turn.
 * Once every packet has arrived, it prints their number and that of the flood's frames.
 */
#include <stdio.h>
#include <stdlib.h>

#include <rte_cycles.h>

#include "prpr_frames.h"

enum { SENDER, RECEIVER, FLOODER, SINK, PORTS };

enum { FLOOD_BURSTS = 4, IN_FLIGHT = 4 * BURST };

static struct rte_mempool *pool;

static struct rte_mbuf *from_hex(const char *hex)
{
	struct rte_mbuf *mbuf = new_mbuf(pool);
	const size_t size = strlen(hex) / 2;
	char *frame = size <= RTE_ETHER_MAX_LEN ? rte_pktmbuf_append(mbuf, (uint16_t)size) : NULL;

	if (!frame)
		errx(2, "a frame of %zu bytes is too long", size);
	for (size_t i = 0; i < size; i++)
		frame[i] = (char)strtoul((char[]){ hex[2 * i], hex[(2 * i) + 1], '\0' }, NULL, 16);
	return mbuf;
}

/* Empties every receive ring, and returns how many of the sender's packets have arrived. */
static uint64_t receive(void)
{
	struct rte_mbuf *burst[BURST];
	uint64_t arrived = 0;
	uint16_t count;

	for (uint16_t port = 0; port < (uint16_t)PORTS; port++) {
		while ((count = rte_eth_rx_burst(port, 0, burst, BURST))) {
			for (uint16_t i = 0; port == RECEIVER && i < count; i++)
				arrived += burst[i]->pkt_len == sizeof(struct headers);
			rte_pktmbuf_free_bulk(burst, count);
		}
	}
	return arrived;
}

struct source {
	uint16_t port;
	struct rte_mbuf *frames[BURST];
	unsigned int n_frames;
	uint64_t sent;
};

/* Sends as much as the ring takes, until @goal frames have gone. */
static void send_up_to(struct source *source, uint64_t goal)
{
	const uint16_t count = (uint16_t)RTE_MIN(goal - source->sent, (uint64_t)BURST);
	struct rte_mbuf *burst[BURST];
	uint16_t taken;

	if (!count)
		return;
	for (uint16_t i = 0; i < count; i++) {
		burst[i] = source->frames[(source->sent + i) % source->n_frames];
		rte_mbuf_refcnt_update(burst[i], 1);
	}
	taken = rte_eth_tx_burst(source->port, 0, burst, count);
	rte_pktmbuf_free_bulk(burst + taken, count - taken);
	source->sent += taken;
}

static void obey(char *line)
{
	const uint64_t give_up = rte_rdtsc() + (PATIENCE_SECONDS * rte_get_tsc_hz());
	const uint64_t total = strtoull(strsep(&line, " \n"), NULL, 10) * BURST;
	struct source victim = { .port = SENDER, .frames = { new_mbuf(pool) }, .n_frames = 1 };
	struct source flood = { .port = FLOODER };
	uint64_t arrived = 0, ratio;

	write_segment(victim.frames[0], 0, 0, 0, RTE_TCP_ACK_FLAG);
	while (line && *line && flood.n_frames < BURST)
		flood.frames[flood.n_frames++] = from_hex(strsep(&line, " \n"));
	ratio = flood.n_frames ? FLOOD_BURSTS : 0;

	while (arrived < total) {
		send_up_to(&flood, victim.sent * ratio);
		if (flood.sent == victim.sent * ratio)
			send_up_to(&victim, RTE_MIN(total, arrived + IN_FLIGHT));
		arrived += receive();
		if (rte_rdtsc() > give_up)
			errx(1, "only %" PRIu64 " of %" PRIu64 " packets arrived", arrived, total);
	}
	rte_pktmbuf_free(victim.frames[0]);
	rte_pktmbuf_free_bulk(flood.frames, flood.n_frames);
	printf("%" PRIu64 " %" PRIu64 "\n", arrived, flood.sent);
}

int main(int argc, char **argv)
{
	static char line[1 << 16];

	pool = start_dpdk(argc, argv, 3 * PORTS * RING);
	for (uint16_t port = 0; port < (uint16_t)PORTS; port++)
		start_port(port, pool, false);
	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin))
		obey(line);
	return 0;
}
