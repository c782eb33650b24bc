/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Linux 7.3: private receive buffers come from the queue's page_pool. Shared
 * ones never enter it, because the driver builds skb heads and XDP frames from
 * whatever it holds (I2). One skb may have both kinds.
 */
#ifndef _VIRTIO_NET_ZCIO_COMPAT_H
#define _VIRTIO_NET_ZCIO_COMPAT_H

/* Each buffer says for itself whether it is mapped. */
static bool virtnet_zcio_ring_premapped(const struct receive_queue *rq)
{
	return false;
}

/* Fetch a private buffer's bytes from its bounce buffer. @len is unchecked. */
static void virtnet_zcio_sync(struct receive_queue *rq, void *buf,
			      unsigned int len, void *ctx)
{
	struct page *page = virt_to_head_page(buf);

	if (rq->use_page_pool_dma)
		page_pool_dma_sync_for_cpu(rq->page_pool, page,
					   buf - page_address(page),
					   min(len, mergeable_ctx_to_buflen(ctx)));
}

/* Context: NAPI. */
static void virtnet_zcio_put(struct receive_queue *rq, void *buf)
{
	struct page *page = virt_to_head_page(buf);

	if (page_pool_page_is_pp(page))
		page_pool_put_page(rq->page_pool, page, -1, true);
	else
		put_page(page);
}

/*
 * Mark every skb, whichever kind of page it gets, because GRO and TCP join only
 * skbs that agree on this mark.
 */
static void virtnet_zcio_adopt(struct sk_buff *skb)
{
	skb_mark_for_recycle(skb);
}

static struct sk_buff *virtnet_zcio_add_frag(struct receive_queue *rq,
					     struct sk_buff *head,
					     struct sk_buff *tail, void *data,
					     int len, int truesize)
{
	return virtnet_skb_append_frag(rq, head, tail, virt_to_head_page(data),
				       data, len, truesize);
}

#endif /* _VIRTIO_NET_ZCIO_COMPAT_H */
