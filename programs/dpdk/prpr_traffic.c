// SPDX-License-Identifier: BSD-3-Clause
/*
 * Sends through OVS from one virtio-user port to another, with no loss.
 *
 * Each line of input is "KIND PACKETS THREAD". Once all have arrived, it prints how many packets
 * were sent, how many were received, which is fewer if they were merged, and for how many TSC
 * cycles the PMD THREAD had to wait for its CPU.
 *
 * For "ping", it prints the fewest cycles in which one small packet came back.
 *
 * The receiver starts as testpmd: it polls, and drops each packet unread. After "linux BYTES" it
 * posts buffers of that size, waits for interrupts, and reads the data. "testpmd" undoes that.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_udp.h>

#include "prpr_frames.h"

enum { SENDER, RECEIVER };

enum {
	IN_FLIGHT = 8 * BURST,
	/* Past the quarter of a ring at which a held interrupt is sent. */
	IN_FLIGHT_TO_LINUX = RING / 2,
	PINGS = 64,
	VIRTIO_HEADER = 12,
};

static const struct kind {
	const char *name;
	uint16_t length;
	uint8_t flags;
	bool offloaded;
	bool udp;
} kinds[] = {
	{ "bulk", MSS, RTE_TCP_ACK_FLAG, false, false },
	{ "bulk-offloaded", MSS, RTE_TCP_ACK_FLAG, true, false },
	{ "udp", 0, 0, false, true },
	{ "acks", 0, RTE_TCP_ACK_FLAG, false, false },
	{ "requests", 100, RTE_TCP_ACK_FLAG | RTE_TCP_PSH_FLAG, false, false },
};

static struct rte_mempool *pool;
static bool like_linux, asleep;

static struct rte_mbuf *make_packet(const struct kind *kind, uint32_t index)
{
	const uint8_t last = kind->length && index == TRAIN - 1 ? RTE_TCP_PSH_FLAG : 0;
	struct rte_mbuf *mbuf = new_mbuf(pool);
	struct rte_ipv4_hdr ip;
	struct headers *at;

	at = write_segment(mbuf, 0, index, kind->length, kind->flags | last);
	ip = at->ip;
	if (kind->udp) {
		const struct rte_udp_hdr udp = { RTE_BE16(9), RTE_BE16(9),
						 rte_cpu_to_be_16(mbuf->l4_len), 0 };

		ip.next_proto_id = IPPROTO_UDP;
		memcpy(&at->tcp, &udp, sizeof(udp));
	} else if (kind->offloaded) {
		mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_TCP_CKSUM;
		at->tcp.cksum = rte_ipv4_phdr_cksum(&ip, 0);
	} else {
		at->tcp.cksum = rte_ipv4_udptcp_cksum(&ip, &at->tcp);
	}
	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	at->ip = ip;
	return mbuf;
}

static void read_data(const struct rte_mbuf *packet)
{
	static uint8_t copy[RTE_ETHER_HDR_LEN + UINT16_MAX];

	for (uint8_t *at = copy; packet; at += packet->data_len, packet = packet->next)
		memcpy(at, rte_pktmbuf_mtod(packet, const void *), packet->data_len);
	__asm__ volatile("" : : "r"(copy) : "memory");
}

/* Returns how many packets had been sent for those that arrive, and adds these to @received. */
static uint64_t receive(const struct kind *kind, uint64_t *received)
{
	struct rte_mbuf *burst[BURST];
	const uint16_t count = rte_eth_rx_burst(RECEIVER, 0, burst, BURST);
	uint64_t arrived = 0;

	for (uint16_t i = 0; i < count; i++) {
		/* The rule channel's HELLO is shorter than any of ours. */
		if (burst[i]->pkt_len < sizeof(struct headers))
			continue;
		arrived += kind->length ? (burst[i]->pkt_len - sizeof(struct headers)) / kind->length : 1;
		++*received;
		if (like_linux)
			read_data(burst[i]);
	}
	rte_pktmbuf_free_bulk(burst, count);
	return arrived;
}

static void set_asleep(bool wanted)
{
	if ((wanted ? rte_eth_dev_rx_intr_enable : rte_eth_dev_rx_intr_disable)(RECEIVER, 0))
		errx(1, "cannot switch the receiver's interrupt");
	asleep = wanted;
}

/*
 * As NAPI does: from an interrupt until the ring is empty. This thread has to go on sending, so it
 * never sleeps, and an interrupt costs the PMD a system call but no wake-up.
 */
static uint64_t receive_on_interrupt(const struct kind *kind, uint64_t *received)
{
	struct pollfd interrupt = { rte_eth_dev_rx_intr_ctl_q_get_fd(RECEIVER, 0), POLLIN, 0 };
	uint64_t arrived;
	eventfd_t count;

	if (asleep) {
		if (poll(&interrupt, 1, 0) != 1 || eventfd_read(interrupt.fd, &count))
			return 0;
		set_asleep(false);
	}
	arrived = receive(kind, received);
	if (!arrived) {
		set_asleep(true);
		arrived = receive(kind, received);
		if (arrived)
			set_asleep(false);
	}
	return arrived;
}

/* Buffers of @bytes replace those in the ring as they are used. */
static void act_as_linux(unsigned long bytes)
{
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *buffers = pool;

	like_linux = bytes;
	if (bytes) {
		const uint16_t room = (uint16_t)(RTE_PKTMBUF_HEADROOM + bytes - VIRTIO_HEADER);

		(void)snprintf(name, sizeof(name), "linux%u", room);
		buffers = rte_mempool_lookup(name);
		if (!buffers)
			buffers = rte_pktmbuf_pool_create(name, 2 * RING, POOL_CACHE, 0, room, 0);
	}
	if (!buffers || rte_eth_dev_stop(RECEIVER) ||
	    rte_eth_rx_queue_setup(RECEIVER, 0, RING, 0, NULL, buffers) ||
	    rte_eth_dev_start(RECEIVER))
		errx(1, "cannot change the receiver's buffers");
	puts("ready");
}

static void send_burst(struct rte_mbuf **train, uint64_t first)
{
	struct rte_mbuf *burst[BURST];

	for (unsigned int i = 0; i < BURST; i++) {
		burst[i] = train[(first + i) % TRAIN];
		rte_mbuf_refcnt_update(burst[i], 1);
	}
	if (rte_eth_tx_burst(SENDER, 0, burst, BURST) != BURST)
		errx(1, "the send ring is full");
}

static uint64_t round_trip(void)
{
	const struct kind small = { .udp = true };
	const uint64_t patience = PATIENCE_SECONDS * rte_get_tsc_hz();
	struct rte_mbuf *packet = make_packet(&small, 0);
	const uint64_t start = rte_rdtsc();
	uint64_t received = 0;

	if (!rte_eth_tx_burst(SENDER, 0, &packet, 1))
		errx(1, "the send ring is full");
	while (!receive(&small, &received))
		if (rte_rdtsc() - start > patience)
			errx(1, "a ping did not come back");
	return rte_rdtsc() - start;
}

/* Returns how long a thread has waited for a CPU, in nanoseconds. */
static uint64_t run_delay(long thread)
{
	char path[64], line[128];
	FILE *file;

	(void)snprintf(path, sizeof(path), "/proc/%ld/task/%ld/schedstat", thread, thread);
	file = fopen(path, "r");
	if (!file || !fgets(line, sizeof(line), file) || fclose(file) || !strchr(line, ' '))
		err(1, "%s", path);
	return strtoull(strchr(line, ' '), NULL, 10);
}

static void transfer(const struct kind *kind, uint64_t packets, long pmd)
{
	const uint64_t total = RTE_ALIGN_MUL_CEIL(packets, (uint64_t)TRAIN * BURST);
	const uint64_t give_up = rte_rdtsc() + PATIENCE_SECONDS * rte_get_tsc_hz();
	const uint64_t window = like_linux ? IN_FLIGHT_TO_LINUX : IN_FLIGHT;
	uint64_t sent = 0, arrived = 0, received = 0, waited;
	struct rte_mbuf *train[TRAIN], *stray;

	while (rte_eth_rx_burst(SENDER, 0, &stray, 1))
		rte_pktmbuf_free(stray);
	for (uint32_t i = 0; i < TRAIN; i++)
		train[i] = make_packet(kind, i);
	/* Start while both threads have their CPUs. */
	round_trip();
	waited = run_delay(pmd);
	while (arrived < total) {
		if (sent < total && sent - arrived <= window - BURST) {
			send_burst(train, sent);
			sent += BURST;
		}
		arrived += (like_linux ? receive_on_interrupt : receive)(kind, &received);
		if (rte_rdtsc() > give_up)
			errx(1, "only %" PRIu64 " of %" PRIu64 " packets arrived", arrived, sent);
	}
	waited = (run_delay(pmd) - waited) * (rte_get_tsc_hz() / US_PER_S) / 1000;
	set_asleep(false);
	rte_pktmbuf_free_bulk(train, TRAIN);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", sent, received, waited);
}

static void ping(void)
{
	uint64_t fewest = UINT64_MAX;

	for (unsigned int i = 0; i < PINGS; i++)
		fewest = RTE_MIN(fewest, round_trip());
	printf("%" PRIu64 "\n", fewest);
}

static void obey(char *line)
{
	const char *name = strsep(&line, " \n");

	if (!strcmp(name, "ping")) {
		ping();
		return;
	}
	if (line && (!strcmp(name, "linux") || !strcmp(name, "testpmd"))) {
		act_as_linux(strtoul(line, NULL, 10));
		return;
	}
	for (size_t i = 0; line && i < RTE_DIM(kinds); i++) {
		if (!strcmp(name, kinds[i].name)) {
			const uint64_t packets = strtoull(line, &line, 10);

			transfer(&kinds[i], packets, strtol(line, NULL, 10));
			return;
		}
	}
	errx(2, "no traffic is named %s", name);
}

int main(int argc, char **argv)
{
	char line[64];

	pool = start_dpdk(argc, argv, 8 * RING);
	start_port(SENDER, pool, true);
	start_port_with(RECEIVER, pool, true, (struct rte_eth_conf){ .intr_conf.rxq = 1 });
	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin))
		obey(line);
	return 0;
}
