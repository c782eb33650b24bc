// SPDX-License-Identifier: GPL-2.0-only
/* The receive gate: which frames may keep their payload in the pool (I4). */

#include <linux/export.h>
#include <linux/ipv6.h>
#include <net/zcio_driver.h>

#include "copy.h"
#include "internal.h"

/* Strict mode does not rely on each reader to make its own copy. */
static bool strictly_hooked(const struct net_device *dev, const struct zcio_frame *frame)
{
	/* A tagged frame goes on to another device, which has hooks of its own. */
	if (frame->ip != frame->copy + ETH_HLEN)
		return true;

	guard(rcu)();
	return zcio_receive_hooks(dev, frame->protocol, NULL);
}

static enum zcio_rx_verdict judge(const struct net_device *dev, struct zcio_frame *frame)
{
	enum zcio_rx_verdict verdict = zcio_parse_headers(frame);

	if (!zcio_defended(ZCIO_DEFENCE_GATE))
		return ZCIO_RX_ZERO_COPY;
	if (verdict == ZCIO_RX_ZERO_COPY && unlikely(zcio_strict()) && strictly_hooked(dev, frame))
		return ZCIO_RX_COPIED_HOOK;
	return verdict;
}

/*
 * A tunnel decrypts a page at a time, and so is slower on a frame that crosses
 * one. Aligning the head prevents that, and for a full-sized frame wastes little.
 */
static struct sk_buff *alloc_head(struct napi_struct *napi, unsigned int len)
{
	const unsigned int headroom = NET_SKB_PAD + NET_IP_ALIGN;
	unsigned int size = SKB_HEAD_ALIGN(headroom + len);
	struct sk_buff *skb;
	void *data = NULL;

	if (len > IPV6_MIN_MTU && size <= SZ_2K)
		data = napi_alloc_frag_align(size, SZ_2K);
	if (!data)
		return napi_alloc_skb(napi, len);

	skb = napi_build_skb(data, size);
	if (!skb) {
		skb_free_frag(data);
		return NULL;
	}
	skb_reserve(skb, headroom);
	skb->dev = napi->dev;
	return skb;
}

/**
 * zcio_gate - start an skb with a copy of a frame's headers, and judge the rest
 * @napi: the receive queue's
 * @frame: the frame's first buffer, which the host may be rewriting
 * @len: the length of that buffer
 * @whole: whether it is the only one
 * @verdict: ZCIO_RX_ZERO_COPY if the rest may be appended where it lies.
 *	Otherwise it must be copied, and this is the reason.
 *
 * The driver appends everything past skb->len, which is nothing if a short frame
 * had to be copied. It never reads the bytes before that again.
 *
 * Return: The skb, or NULL if memory is short.
 */
struct sk_buff *zcio_gate(struct napi_struct *napi, const void *frame, unsigned int len,
			  bool whole, enum zcio_rx_verdict *verdict)
{
	u8 headers[ZCIO_COPYBREAK] __aligned(sizeof(long));
	struct zcio_frame parsed = { .shared = frame, .len = len, .copy = headers };
	unsigned int head = len;
	struct sk_buff *skb;

	if (len <= ZCIO_COPYBREAK && (whole || len < ETH_ZLEN)) {
		*verdict = ZCIO_RX_COPIED_SMALL;
	} else {
		*verdict = judge(napi->dev, &parsed);
		if (*verdict == ZCIO_RX_ZERO_COPY || !whole || len > ZCIO_SMALL_BUFFER)
			head = parsed.copied;
	}

	skb = alloc_head(napi, max(head, ZCIO_COPYBREAK));
	if (!skb)
		return NULL;

	if (parsed.copied)
		__skb_put_data(skb, headers, parsed.copied);
	if (head > parsed.copied)
		zcio_copy(__skb_put(skb, head - parsed.copied), frame + parsed.copied,
			  head - parsed.copied);
	return skb;
}
EXPORT_SYMBOL_GPL(zcio_gate);
