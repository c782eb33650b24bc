/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_SLOTS_H
#define _NET_ZCIO_SLOTS_H

/*
 * A slot is room in the pool for the headers of one sent packet. Each send queue
 * cuts its slots from a page_frag of its own, under its lock.
 */

#include <linux/skbuff.h>
#include <linux/zcio.h>

struct page *__zcio_slot_fill(struct page_frag *slots, const struct sk_buff *skb,
			      struct scatterlist *headers);

/* A sent skb keeps its slot's page at the end of cb, past the virtio header. */
static inline struct page **zcio_slot_of(struct sk_buff *skb)
{
	return (struct page **)(skb->cb + sizeof(skb->cb)) - 1;
}

/* If the skb suits a slot, copy @headers to one and point the entry at the copy. */
static inline void zcio_slot_fill(struct page_frag *slots, struct sk_buff *skb,
				  struct scatterlist *headers)
{
	if (zcio_enabled())
		*zcio_slot_of(skb) = __zcio_slot_fill(slots, skb, headers);
}

/* Call once after zcio_slot_fill(), when the device does not have the skb. */
static inline void zcio_slot_free(struct sk_buff *skb)
{
	if (zcio_enabled() && *zcio_slot_of(skb))
		put_page(*zcio_slot_of(skb));
}

#endif /* _NET_ZCIO_SLOTS_H */
