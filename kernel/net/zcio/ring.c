// SPDX-License-Identifier: GPL-2.0-only
/* Receive buffers from the pool. */

#include <linux/export.h>
#include <linux/sizes.h>
#include <net/zcio_driver.h>

/*
 * Posting and collecting a buffer costs the same at any size, so merged packets
 * get larger ones than the driver would choose.
 */
#define LARGEST_BUFFER	SZ_32K
/* The two largest sizes are cut from larger pages, so that more of them join up. */
#define BULK_ORDER	(ZCIO_FRAG_ORDER + 2)

static void drop(struct zcio_buffer buffer)
{
	put_page(virt_to_head_page(buffer.data));
}

/* The larger the buffer, the less of the pool may be in use. */
static unsigned int choose_size(unsigned int least, unsigned int average)
{
	for (unsigned int size = LARGEST_BUFFER; size > PAGE_SIZE; size /= 2)
		if (average >= size * 3 / 2 &&
		    zcio_holds_under(ZCIO_USE_RECEIVE, size / PAGE_SIZE))
			return size;
	return least;
}

/**
 * zcio_ring_alloc - get a buffer to post
 * @ring: where
 * @size: the least that will do, at most PAGE_SIZE
 * @average: the length of recent packets
 *
 * Return: A buffer with no data if the pool is empty.
 */
struct zcio_buffer zcio_ring_alloc(struct zcio_ring *ring, unsigned int size,
				   unsigned int average)
{
	unsigned int wanted = choose_size(size, average);
	struct page_frag *frag = &ring->frag;
	struct zcio_buffer buffer = {};

	while (ring->nr_spares) {
		struct zcio_buffer spare = ring->spares[--ring->nr_spares];

		if (spare.size == wanted) {
			zcio_count(ZCIO_RX_REUSED_BUFFERS, 1);
			return spare;
		}
		drop(spare);
	}

	if (!zcio_frag_refill(ZCIO_USE_RECEIVE, frag, size,
			      wanted > SZ_8K ? BULK_ORDER : ZCIO_FRAG_ORDER))
		return buffer;

	buffer.data = page_address(frag->page) + frag->offset;
	buffer.size = min(wanted, frag->size - frag->offset);
	frag->offset += buffer.size;
	get_page(frag->page);
	if (buffer.size > PAGE_SIZE)
		zcio_count(ZCIO_RX_LARGE_BUFFERS, 1);
	return buffer;
}
EXPORT_SYMBOL_GPL(zcio_ring_alloc);

/* Give back a shared buffer that no skb refers to. */
void zcio_ring_recycle(struct zcio_ring *ring, struct zcio_buffer buffer)
{
	if (ring->nr_spares < ARRAY_SIZE(ring->spares))
		ring->spares[ring->nr_spares++] = buffer;
	else
		drop(buffer);
}
EXPORT_SYMBOL_GPL(zcio_ring_recycle);

void __zcio_ring_release(struct zcio_ring *ring)
{
	while (ring->nr_spares)
		drop(ring->spares[--ring->nr_spares]);
	zcio_frag_release(&ring->frag);
}
EXPORT_SYMBOL_GPL(__zcio_ring_release);
