/* SPDX-License-Identifier: GPL-2.0-only */
/* What virtio_net_zcio.h needs from the rest of virtio_net.c, but for what packet.c checks. */
#include <linux/virtio_net.h>

#include "stubs/net.h"

#define virt_to_page(pointer) page_of(pointer)
#define virt_to_head_page virt_to_page
static struct page *page_of(const void *pointer);

#include <net/zcio_driver.h>

struct virtio_net_common_hdr {
	union {
		struct virtio_net_hdr hdr;
		struct virtio_net_hdr_mrg_rxbuf mrg_hdr;
		struct virtio_net_hdr_v1_hash hash_v1_hdr;
	};
};

struct virtio_device {
	void *priv;
};

struct virtqueue {
	struct virtio_device *vdev;
};

struct virtnet_info {
	struct virtio_device *vdev;
	struct net_device *dev;
	bool xdp_enabled, mergeable_rx_bufs;
	u8 hdr_len;
};

struct receive_queue {
	struct virtqueue *vq;
	struct napi_struct napi;
	struct zcio_ring zcio;
	struct scatterlist sg[1];
	struct bpf_prog *xdp_prog;
	unsigned int min_buf_len, mrg_avg_pkt_len;
	void *page_pool;
	bool do_dma, use_page_pool_dma;
};

struct virtnet_rq_stats {
	u64 bytes, drops, xdp_drops, xdp_packets;
};

#define XDP_PASS 2
#define PACKET_HOST 0
#define NET_SKB_PAD 64
#define NET_IP_ALIGN 0
#define SKB_DATA_ALIGN(len) ALIGN(len, 64)
#define SHINFO_SIZE 320
#define SKB_HEAD_ALIGN(len) (SKB_DATA_ALIGN(len) + SHINFO_SIZE)
#define DEV_STATS_INC(dev, counter) ((void)0)
#define u64_stats_add(counter, amount) ((void)0)
#define u64_stats_inc(counter) ((void)0)
#define ewma_pkt_len_add(average, len) ((void)0)
#define rcu_dereference(pointer) (pointer)
#define virtio16_to_cpu(vdev, value) (value)
#define skb_vnet_common_hdr(skb) ((struct virtio_net_common_hdr *)(skb)->cb)
#define skb_mac_header(skb) ((skb)->data)
#define skb_mark_for_recycle(skb) ((void)0)
#define page_pool_page_is_pp(page) (!page_is_zcio(page))
#define page_pool_put_page(pool, page, size, direct) put_page(page)
#define page_pool_dma_sync_for_cpu(pool, page, offset, len) ((void)0)

/* A buffer's context is its size. */
#define mergeable_len_to_ctx(size, headroom) ((void *)(unsigned long)(size))
#define mergeable_ctx_to_truesize(ctx) ((unsigned int)(unsigned long)(ctx))
#define check_mergeable_len(dev, ctx, len) ((len) > mergeable_ctx_to_truesize(ctx))
