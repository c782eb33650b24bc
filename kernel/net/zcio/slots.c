// SPDX-License-Identifier: GPL-2.0-only
/*
 * Room in the pool for the headers of a packet that has nothing else to bounce.
 * Finding and freeing a swiotlb slot costs far more than copying them.
 *
 * The guest writes a slot once, with the bytes that it would have bounced, and
 * never reads it (I1, I3). No skb refers to it.
 */

#include <linux/export.h>
#include <linux/scatterlist.h>
#include <net/tcp.h>
#include <net/zcio_driver.h>
#include <net/zcio_slots.h>

#include "internal.h"

static bool wants_slot(const struct sk_buff *skb)
{
	if (!skb_shinfo(skb)->nr_frags)
		return skb_is_tcp_pure_ack(skb);

	return zcio_frag_in_pool(&skb_shinfo(skb)->frags[0]);
}

/* Returns the slot's page, with a reference, or NULL if @headers must bounce. */
struct page *__zcio_slot_fill(struct page_frag *slots, const struct sk_buff *skb,
			      struct scatterlist *headers)
{
	unsigned int size = ALIGN(headers->length, SMP_CACHE_BYTES);

	if (size > ZCIO_COPYBREAK || !wants_slot(skb) ||
	    !zcio_frag_refill(ZCIO_USE_SEND, slots, size, 0))
		return NULL;

	memcpy(page_address(slots->page) + slots->offset, sg_virt(headers),
	       headers->length);
	sg_set_page(headers, slots->page, headers->length, slots->offset);
	slots->offset += size;
	get_page(slots->page);
	return slots->page;
}
EXPORT_SYMBOL_GPL(__zcio_slot_fill);
