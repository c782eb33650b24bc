/* SPDX-License-Identifier: GPL-2.0-only */
/* Linux 6.12: private receive buffers are ordinary page frags. */
#ifndef _VIRTIO_NET_ZCIO_COMPAT_H
#define _VIRTIO_NET_ZCIO_COMPAT_H

/*
 * A premapped ring keeps a struct virtnet_rq_dma at the start of each page, so it
 * cannot take pages that the host can write.
 */
static bool virtnet_zcio_ring_premapped(const struct receive_queue *rq)
{
	return rq->do_dma;
}

/* virtnet_rq_get_buf() has already fetched a private buffer's bytes. */
static void virtnet_zcio_sync(struct receive_queue *rq, void *buf,
			      unsigned int len, void *ctx)
{
}

static void virtnet_zcio_put(struct receive_queue *rq, void *buf)
{
	put_page(virt_to_head_page(buf));
}

static void virtnet_zcio_adopt(struct sk_buff *skb)
{
}

static struct sk_buff *virtnet_zcio_add_frag(struct receive_queue *rq,
					     struct sk_buff *head,
					     struct sk_buff *tail, void *data,
					     int len, int truesize)
{
	return virtnet_skb_append_frag(head, tail, virt_to_head_page(data), data,
				       len, truesize);
}

#endif /* _VIRTIO_NET_ZCIO_COMPAT_H */
