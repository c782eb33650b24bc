// SPDX-License-Identifier: GPL-2.0-only
/*
 * Building a packet from the device's buffers: the driver and the gate.
 *
 * The device returns any lengths, and any count in the virtio header. Each buffer is shared or
 * private, and every allocation may fail. Buffers and their copies lie at far-apart offsets in an
 * object of no bytes, so any access to them but through memcpy() is out of bounds.
 */
#include "virtio_net.h"

/* Places below BUFFERS are the device's. */
enum { HEAD = BUFFERS, FRAG, PLACES };

#define PLACE_SHIFT 36
#define place_of(pointer) (__CPROVER_POINTER_OFFSET(pointer) >> PLACE_SHIFT)
#define offset_of(pointer) (__CPROVER_POINTER_OFFSET(pointer) & (BIT_ULL(PLACE_SHIFT) - 1))
#define address_of(place) (memory + ((u64)(place) << PLACE_SHIFT))

static u8 *memory;
static unsigned int size[PLACES], used[BUFFERS], taken, offered;
/* The references that the skb holds. */
static int linked[PLACES];
static struct sk_buff skb;
static bool skb_live, skb_has_shared, recycled, aligned;

static unsigned int watched_buffer, watched_byte, watched_loads, watched_links;

bool zcio_enabled_key = true, zcio_strict_mode;
struct zcio_span zcio_span = { .first_pfn = 1, .pages = 1 };

static struct page *page_of(const void *pointer)
{
	return pages[place_of(pointer)];
}

static bool inside(const void *start, size_t len)
{
	return place_of(start) < PLACES && offset_of(start) + len <= size[place_of(start)] &&
	       pages[place_of(start)]->references > 0;
}

static bool watches(const void *start, size_t len)
{
	return place_of(start) == watched_buffer && covers(offset_of(start), len, watched_byte);
}

static void load(const void *from, size_t len)
{
	claim("loads stay inside a buffer that the driver holds",
	      __CPROVER_same_object(from, memory) && inside(from, len));
	watched_loads += watches(from, len);
}

static void copy_bytes(void *to, const void *from, size_t len)
{
	load(from, len);
	if (__CPROVER_same_object(to, memory)) {
		claim("stores stay inside private memory", place_of(to) >= HEAD && inside(to, len));
	} else {
		struct virtio_net_common_hdr anything;

		claim("stores stay inside private memory", len <= sizeof(anything));
		*(struct virtio_net_common_hdr *)to = anything;
	}
}

static void *virtnet_rq_get_buf(struct receive_queue *queue, unsigned int *len, void **ctx)
{
	if (taken == offered)
		return NULL;
	*len = used[taken];
	*ctx = mergeable_len_to_ctx(size[taken], 0);
	pages[taken]->references = 1;
	return address_of(taken++);
}

static void *napi_alloc_frag(unsigned int len)
{
	if (maybe())
		return NULL;
	size[FRAG] = len;
	pages[FRAG]->references++;
	return address_of(FRAG);
}

static void *napi_alloc_frag_align(unsigned int len, unsigned int align)
{
	if (maybe())
		return NULL;
	size[HEAD] = len;
	pages[HEAD]->references++;
	return address_of(HEAD);
}

static struct sk_buff *napi_build_skb(void *data, unsigned int len)
{
	claim("stores stay inside private memory", data == address_of(HEAD) && inside(data, len));
	if (maybe())
		return NULL;
	size[HEAD] = len - SHINFO_SIZE;
	linked[HEAD] = 1;
	skb_live = aligned = true;
	return &skb;
}

static struct sk_buff *napi_alloc_skb(struct napi_struct *napi, unsigned int len)
{
	if (maybe())
		return NULL;
	size[HEAD] = len;
	pages[HEAD]->references++;
	linked[HEAD] = 1;
	skb_live = true;
	return &skb;
}

static void skb_reserve(struct sk_buff *head, unsigned int len)
{
	size[HEAD] -= len;
}

#define skb_free_frag(data) put_page(page_of(data))

static void *__skb_put(struct sk_buff *head, unsigned int len)
{
	head->len += len;
	claim("stores stay inside private memory", head->len <= size[HEAD]);
	return address_of(HEAD) + head->len - len;
}

#define __skb_put_data(head, data, len) __skb_put(head, len)

static struct sk_buff *append_frag(struct sk_buff *head, struct sk_buff *tail, struct page *page,
				   void *data, int len, int truesize)
{
	if (maybe())
		return NULL;
	claim("a frag lies inside its buffer", skb_live && len > 0 && inside(data, len));
	watched_links += watches(data, len);
	skb_has_shared |= page_is_zcio(page);
	linked[place_of(data)]++;
	head->len += len;
	return tail;
}

#if LINUX == 612
#define virtnet_skb_append_frag append_frag
#else
#define virtnet_skb_append_frag(queue, ...) append_frag(__VA_ARGS__)
#endif

static void dev_kfree_skb(struct sk_buff *head)
{
	claim("no skb is freed twice", !head || skb_live);
	for (int i = 0; head && i < PLACES; i++) {
		pages[i]->references -= linked[i];
		linked[i] = 0;
	}
	skb_live &= !head;
}

#define memcpy copy_bytes
#include "kernel/drivers/net/virtio_net_zcio.h"
#include "kernel/net/zcio/gate.c"

unsigned long zcio_receive_hooks(const struct net_device *dev, __be16 protocol, struct sock *sk)
{
	return any(unsigned long);
}

/* What parser.c proves. */
enum zcio_rx_verdict zcio_parse_headers(struct zcio_frame *frame)
{
	frame->copied = any_between(0, min(frame->len, ZCIO_COPYBREAK));
	frame->ip = frame->copy + any_between(0, frame->copied);
	load(frame->shared, frame->copied);
	return maybe() ? ZCIO_RX_ZERO_COPY : ZCIO_RX_COPIED_PROTOCOL;
}

void zcio_ring_recycle(struct zcio_ring *ring, struct zcio_buffer buffer)
{
	claim("only a whole, shared buffer is posted again",
	      page_is_zcio(page_of(buffer.data)) && !offset_of(buffer.data) &&
	      buffer.size == size[place_of(buffer.data)]);
	put_page(page_of(buffer.data));
	recycled = true;
}

int main(void)
{
	struct virtnet_info vi = { .xdp_enabled = maybe(), .hdr_len = maybe() ? 12 : 20 };
	struct virtio_device vdev = { &vi };
	struct virtqueue vq = { &vdev };
	struct virtio_net_common_hdr hdr = {};
	struct virtnet_rq_stats stats;
	struct receive_queue rq;
	unsigned int len;
	void *buf, *ctx;
	bool built;

	memory = __CPROVER_allocate(0, false);
	zcio_strict_mode = maybe();
	rq.vq = &vq;
	rq.zcio.low = maybe();
	rq.zcio.posted = 0;
	rq.use_page_pool_dma = maybe();
	offered = any_between(1, BUFFERS);
	for (int i = 0; i < BUFFERS; i++) {
		pages[i]->pfn = maybe();
		rq.zcio.posted += pages[i]->pfn;
		size[i] = any_between(64, MOST_PAGES * PAGE_SIZE);
		used[i] = any(unsigned int);
	}
	watched_buffer = any_between(0, BUFFERS - 1);
	watched_byte = any(unsigned int);

	buf = virtnet_rq_get_buf(&rq, &len, &ctx);
	built = virtnet_zcio_build(&vi, &rq, buf, len, ctx, &hdr, &stats);

	claim("no byte is loaded twice, or both loaded and kept",
	      watched_loads + watched_links <= 1);
	claim("no skb is lost", built == skb_live);
	for (int i = 0; i < PLACES; i++)
		claim("each buffer is released exactly once",
		      pages[i]->references == linked[i]);
	if (built) {
		claim("a packet has every byte of its buffers",
		      watched_loads + watched_links ==
		      (watched_buffer < taken && watched_byte < used[watched_buffer]));
		claim("a packet with shared frags is marked", skb_has_shared == skb.zcio.exposed);
		claim("an XDP program gets no shared frag", !(skb_has_shared && vi.xdp_enabled));
	}
	goal("a packet keeps its last buffer", built && linked[BUFFERS - 1] && skb_has_shared);
	goal("a whole frame gets an aligned head", built && aligned);
	goal("a copied buffer becomes a spare", built && recycled);
	goal("a packet is dropped after all its buffers", !built && taken == BUFFERS);
}
