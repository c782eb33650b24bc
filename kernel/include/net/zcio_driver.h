/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_DRIVER_H
#define _NET_ZCIO_DRIVER_H

/**
 * DOC: The pool and network drivers
 *
 * A driver posts receive buffers from zcio_ring_alloc(), and calls
 * zcio_ring_take() for each buffer that comes back. It starts each skb with
 * zcio_gate(), which copies the headers and says whether the rest may stay
 * where it is. A buffer whose content was copied goes to zcio_ring_recycle().
 * The driver also reports each packet that it sends, with zcio_driver_sent().
 */

#include <linux/skbuff.h>
#include <linux/zcio.h>

/* Part of a page, with a reference to it. */
struct zcio_buffer {
	void *data;
	unsigned int size;
};

/* A receive queue's share of the pool. Its NAPI instance owns it. */
struct zcio_ring {
	struct page_frag frag;
	/* Shared buffers that the device holds. */
	unsigned int posted;
	/* Buffers whose content was copied out, for the next refill. */
	unsigned int nr_spares;
	struct zcio_buffer spares[IS_ENABLED(CONFIG_ZCIO) ? 96 : 0];
};

struct zcio_buffer zcio_ring_alloc(struct zcio_ring *ring, unsigned int size,
				   unsigned int average);
void zcio_ring_recycle(struct zcio_ring *ring, struct zcio_buffer buffer);
void __zcio_ring_release(struct zcio_ring *ring);

/* Call for each buffer that leaves the ring. Returns whether it is shared. */
static inline bool zcio_ring_take(struct zcio_ring *ring, const void *buf)
{
	if (!ring->posted || !page_is_zcio(virt_to_page(buf)))
		return false;

	ring->posted--;
	return true;
}

static inline void zcio_ring_release(struct zcio_ring *ring)
{
	if (zcio_enabled())
		__zcio_ring_release(ring);
}

/* The room that zcio_gate() needs in an skb. A frame that fits is copied. */
#define ZCIO_COPYBREAK	256

enum zcio_rx_verdict zcio_gate(struct sk_buff *skb, const void *frame,
			       unsigned int len, bool whole);

void __zcio_driver_sent(const struct sk_buff *skb);

/* The driver is handing the skb to the host. */
static inline void zcio_driver_sent(const struct sk_buff *skb)
{
	if (zcio_enabled())
		__zcio_driver_sent(skb);
}

#endif /* _NET_ZCIO_DRIVER_H */
