/* SPDX-License-Identifier: BSD-3-Clause */
/* The IPv4 frames that the PRPR benchmarks send, and the start of DPDK and its ports. */
#ifndef PRPR_FRAMES_H
#define PRPR_FRAMES_H

#include <err.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>

enum {
	MSS = 1448,
	BURST = 32,
	POOL_CACHE = 256,
	RING = 1024,
	/* What Linux makes of one 64 KB send: these many segments, and PSH on the last. */
	TRAIN = 45,
	FIRST_PORT = 40000,
	PATIENCE_SECONDS = 60,
};

struct __attribute__((packed, aligned(2))) headers {
	struct rte_ether_hdr ethernet;
	struct rte_ipv4_hdr ip;
	struct rte_tcp_hdr tcp;
	uint8_t timestamp[12];
};

/* Takes EAL's arguments, and returns a pool. */
static inline struct rte_mempool *start_dpdk(int argc, char **argv, unsigned int mbufs)
{
	struct rte_mempool *pool;

	if (rte_eal_init(argc, argv) < 0)
		errx(1, "cannot start DPDK: %s", rte_strerror(rte_errno));
	pool = rte_pktmbuf_pool_create("bench", mbufs, POOL_CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	if (!pool)
		errx(1, "cannot make a pool: %s", rte_strerror(rte_errno));
	return pool;
}

/* Starts a virtio-user port. With @offloads, it negotiates what merging needs. */
static inline void start_port_with(uint16_t port, struct rte_mempool *pool, bool offloads,
				   struct rte_eth_conf settings)
{
	if (offloads) {
		settings.rxmode.offloads = RTE_ETH_RX_OFFLOAD_TCP_LRO |
					   RTE_ETH_RX_OFFLOAD_TCP_CKSUM | RTE_ETH_RX_OFFLOAD_SCATTER;
		settings.txmode.offloads = RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
	}
	if (rte_eth_dev_configure(port, 1, 1, &settings) ||
	    rte_eth_rx_queue_setup(port, 0, RING, 0, NULL, pool) ||
	    rte_eth_tx_queue_setup(port, 0, RING, 0, NULL) || rte_eth_dev_start(port))
		errx(1, "cannot start virtio-user port %u", port);
}

static inline void start_port(uint16_t port, struct rte_mempool *pool, bool offloads)
{
	start_port_with(port, pool, offloads, (struct rte_eth_conf){ 0 });
}

static inline struct rte_mbuf *new_mbuf(struct rte_mempool *pool)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	if (!mbuf)
		errx(1, "out of mbufs");
	return mbuf;
}

/* Fills an empty mbuf with segment @index of @flow, and describes it as a NIC would. */
static inline struct headers *write_segment(struct rte_mbuf *mbuf, uint32_t flow, uint32_t index,
					    uint16_t length, uint8_t flags)
{
	struct headers *at = (struct headers *)rte_pktmbuf_append(mbuf, sizeof(*at) + length);

	*at = (struct headers){
		.ethernet = { .dst_addr.addr_bytes = { 2, 0, 0, 0, 0, 2 },
			      .src_addr.addr_bytes = { 2, 0, 0, 0, 0, 1 },
			      .ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4) },
		.ip = { .version_ihl = RTE_IPV4_VHL_DEF,
			.total_length = rte_cpu_to_be_16(sizeof(*at) - sizeof(at->ethernet) + length),
			.packet_id = rte_cpu_to_be_16((uint16_t)index),
			.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
			.time_to_live = 64,
			.next_proto_id = IPPROTO_TCP,
			.src_addr = rte_cpu_to_be_32(RTE_IPV4(10, flow >> 16, 0, 1)),
			.dst_addr = RTE_BE32(RTE_IPV4(10, 0, 0, 2)) },
		.tcp = { .src_port = rte_cpu_to_be_16((uint16_t)(FIRST_PORT + flow)),
			 .dst_port = RTE_BE16(443),
			 .sent_seq = rte_cpu_to_be_32(index * length),
			 .data_off = (sizeof(at->tcp) + sizeof(at->timestamp)) << 2,
			 .tcp_flags = flags },
		.timestamp = { 1, 1, 8, 10 },
	};
	mbuf->packet_type = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L4_TCP;
	mbuf->l2_len = sizeof(at->ethernet);
	mbuf->l3_len = sizeof(at->ip);
	mbuf->l4_len = sizeof(at->tcp) + sizeof(at->timestamp);
	return at;
}

#endif
