/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_SKB_H
#define _NET_ZCIO_SKB_H

/*
 * TCP marks each packet of a kTLS socket with the socket's token, and with
 * whether its payload comes from the pool. Neither the frags nor skb->sk can
 * tell that later: filters pull payload into the head, and clones and forwarded
 * packets have no socket. The mark is in the skb's headers group, so it survives
 * all of those, and GSO.
 */

#include <linux/skbuff.h>
#include <linux/zcio.h>

#define ZCIO_MARK_SHARED	BIT(31)
#define ZCIO_MARK_TOKEN		GENMASK(30, 0)

#ifdef CONFIG_ZCIO
static inline u32 zcio_skb_mark(const struct sk_buff *skb)
{
	return zcio_enabled() ? skb->zcio_mark : 0;
}

static inline void zcio_skb_copy_mark(struct sk_buff *to, const struct sk_buff *from)
{
	to->zcio_mark = from->zcio_mark;
}
#else
static inline u32 zcio_skb_mark(const struct sk_buff *skb) { return 0; }
static inline void zcio_skb_copy_mark(struct sk_buff *to, const struct sk_buff *from) { }
#endif

/* Whether this guest sent the packet, and the host may have changed its payload. */
static inline bool zcio_skb_sent_shared(const struct sk_buff *skb)
{
	return zcio_skb_mark(skb) & ZCIO_MARK_SHARED;
}

#endif /* _NET_ZCIO_SKB_H */
