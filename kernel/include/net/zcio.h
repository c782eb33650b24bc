/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_H
#define _NET_ZCIO_H

/**
 * DOC: Shared pages in the network stack
 *
 * The host can rewrite a page of the pool at any moment. Such a page is
 * therefore let into an skb only as TLS ciphertext that travels directly
 * between kTLS and virtio-net, and the hooks here stop it anywhere else.
 *
 * Coming in, zcio_gate() decides on a private copy of the headers, and
 * zcio_inspect(), zcio_tcp_backstop() and zcio_forward() copy what it could not
 * foresee. Going out, zcio_send_verdict() allows a shared record only on a path
 * that the driver has confirmed. The transmit hooks drop one that turns off it,
 * and its socket sends a private, authenticated copy instead.
 */

#include <linux/bvec.h>
#include <linux/sizes.h>
#include <linux/skbuff.h>
#include <linux/zcio.h>
#include <net/inet_connection_sock.h>
#include <net/zcio_skb.h>

/* Bits of a TCP socket's inet_flags, from the top down. x86-64 has room. */
enum zcio_sock_flag {
	/* kTLS receives here, with a single-access cipher or with another. */
	ZCIO_SOCK_RX = BITS_PER_LONG - 1,
	ZCIO_SOCK_RX_OTHER_CIPHER = BITS_PER_LONG - 2,
	/* kTLS sends here. */
	ZCIO_SOCK_TX = BITS_PER_LONG - 3,
	/* virtio-net has sent one of its packets. */
	ZCIO_SOCK_REACHED_DRIVER = BITS_PER_LONG - 4,
	/* One has gone, or may have gone, another way. This is never cleared. */
	ZCIO_SOCK_WENT_ELSEWHERE = BITS_PER_LONG - 5,
	/* Its queue is about to be made private. */
	ZCIO_SOCK_RECLAIMING = BITS_PER_LONG - 6,
	ZCIO_SOCK_TX_OTHER_CIPHER = BITS_PER_LONG - 7,
	/* A firewall rule has read the payload of a packet for it. */
	ZCIO_SOCK_RX_INSPECTED = BITS_PER_LONG - 8,
	/* The next record has failed to authenticate. */
	ZCIO_SOCK_RX_FAILED = BITS_PER_LONG - 9,
	/* kTLS has sent an alert, which ends a connection. */
	ZCIO_SOCK_SENT_ALERT = BITS_PER_LONG - 10,
};

static inline bool zcio_sock_flag(const struct sock *sk, enum zcio_sock_flag flag)
{
	return test_bit(flag, &inet_sk(sk)->inet_flags);
}

static inline void zcio_sock_set(struct sock *sk, enum zcio_sock_flag flag)
{
	if (!zcio_sock_flag(sk, flag))
		set_bit(flag, &inet_sk(sk)->inet_flags);
}

/* Part of a page, with a reference to it. */
struct zcio_buffer {
	void *data;
	unsigned int size;
};

/* A queue pair's share of the pool. The receiving NAPI instance owns it. */
struct zcio_ring {
	struct page_frag frag;
	/* Shared buffers that the device holds. */
	unsigned int posted;
	/* Buffers whose content was copied out, for the next refill. */
	unsigned int nr_spares;
	struct zcio_buffer spares[IS_ENABLED(CONFIG_ZCIO) ? 96 : 0];
	/* A bare ACK that waits for the end of this poll, or for a later one of its flow. */
	struct sk_buff *ack;
	bool ack_is_ours;
	/* But this is for the headers of sent packets, under the send lock. */
	struct page_frag slots;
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

struct page *__zcio_slot_fill(struct zcio_ring *ring, const struct sk_buff *skb,
			      struct scatterlist *headers);

/* A sent skb keeps its slot's page at the end of cb, past the virtio header. */
static inline struct page **zcio_slot_of(struct sk_buff *skb)
{
	return (struct page **)(skb->cb + sizeof(skb->cb)) - 1;
}

/* @headers is the first entry for the device. It may come to lie in the pool. */
static inline void zcio_slot_fill(struct zcio_ring *ring, struct sk_buff *skb,
				  struct scatterlist *headers)
{
	if (zcio_enabled())
		*zcio_slot_of(skb) = __zcio_slot_fill(ring, skb, headers);
}

/* Call once after zcio_slot_fill(), when the device does not have the skb. */
static inline void zcio_slot_free(struct sk_buff *skb)
{
	if (zcio_enabled() && *zcio_slot_of(skb))
		put_page(*zcio_slot_of(skb));
}

/* The room that zcio_gate() needs in an skb. A frame that fits is copied. */
#define ZCIO_COPYBREAK	256

enum zcio_stat zcio_gate(struct sk_buff *skb, const void *frame,
			 unsigned int len, bool whole);
void zcio_follow_route(struct sock *sk);
enum zcio_stat zcio_send_verdict(struct sock *sk);

bool zcio_is_bare_ack(const u8 *frame, unsigned int len);
bool zcio_ack_supersedes(struct zcio_ring *ring, const struct sk_buff *skb, bool summed);

/* A record's first piece has at least this many bytes, unless it is the only one. */
#define ZCIO_MIN_PIECE	32
/* A full record in single pages, with a part of one at each end. */
#define ZCIO_MAX_PIECES	(SZ_16K / PAGE_SIZE + 2)

/* Besides its key, what a record was encrypted with. TLS 1.2 fills both arrays. */
struct zcio_seal {
	u8 nonce[12];
	u8 aad[13];
	u8 aad_size;
};

/* A sent record in the pool. Each piece holds a reference to its page. */
struct zcio_record {
	struct list_head list;
	struct zcio_key *key;
	/* On the wire, in bytes. */
	u32 size;
	/* These two are set when TCP gets it. @start is a TCP sequence number. */
	u32 start;
	struct zcio_seal seal;
	u8 nr_pieces;
	struct bio_vec pieces[ZCIO_MAX_PIECES];
};

bool zcio_sender_set_key(struct sock *sk, const void *bytes, unsigned int size);
const struct zcio_record *zcio_alloc_record(struct sock *sk, unsigned int size);
void zcio_queue_record(struct sock *sk, struct scatterlist *first,
		       const struct zcio_seal *seal);

struct nf_hook_entries;

#ifdef CONFIG_ZCIO
void zcio_nf_summarize(struct nf_hook_entries *entries);
#else
static inline void zcio_nf_summarize(struct nf_hook_entries *entries) { }
#endif

bool __zcio_tcp_backstop(struct sock *sk, struct sk_buff *skb, bool refcounted);
bool __zcio_forward(struct sk_buff *skb);
bool __zcio_inspect(struct sk_buff *skb);
bool __zcio_tcp_transmit(struct sock *sk, struct sk_buff *skb, bool is_signed);
bool __zcio_dev_xmit(struct sk_buff *skb);
bool __zcio_dev_receive(struct sk_buff *skb);
bool __zcio_protected_output(struct sk_buff *skb);
void __zcio_driver_sent(const struct sk_buff *skb);
void __zcio_tcp_acked(struct sock *sk);
void __zcio_tcp_stalled(struct sock *sk);
void __zcio_tcp_purge(struct sock *sk);
void __zcio_tcp_destroy(struct sock *sk);

/*
 * Each of the next eight returns true if the caller must drop the skb.
 *
 * This one follows TCP's socket lookup. It may move the skb's head, and it puts
 * the socket if it fails.
 */
static inline bool zcio_tcp_backstop(struct sock *sk, struct sk_buff *skb,
				     bool refcounted)
{
	return zcio_enabled() && skb_is_nonlinear(skb) &&
	       __zcio_tcp_backstop(sk, skb, refcounted);
}

/* May move the skb's head. */
static inline bool zcio_forward(struct sk_buff *skb)
{
	return zcio_enabled() && __zcio_forward(skb);
}

/* Netfilter is about to read the payload, or hand it on. May move the head. */
static inline bool zcio_inspect(struct sk_buff *skb)
{
	return zcio_enabled() && skb_is_nonlinear(skb) && __zcio_inspect(skb);
}

static inline bool zcio_tcp_transmit(struct sock *sk, struct sk_buff *skb,
				     bool is_signed)
{
	return zcio_enabled() &&
	       (is_signed || zcio_sock_flag(sk, ZCIO_SOCK_TX)) &&
	       __zcio_tcp_transmit(sk, skb, is_signed);
}

static inline bool zcio_dev_xmit(struct sk_buff *skb)
{
	return zcio_enabled() && __zcio_dev_xmit(skb);
}

static inline bool zcio_dev_receive(struct sk_buff *skb)
{
	return unlikely(zcio_skb_mark(skb)) && __zcio_dev_receive(skb);
}

/* A local socket or an XDP program is about to get the skb. */
static inline bool zcio_deliver(struct sk_buff *skb)
{
	return unlikely(zcio_skb_mark(skb)) && __zcio_protected_output(skb);
}

/* The skb is about to be encrypted or authenticated. */
static inline bool zcio_protected_output(struct sk_buff *skb)
{
	return zcio_enabled() && __zcio_protected_output(skb);
}

/* Whether a received skb is large enough to stay one of its own in the queue. */
static inline bool zcio_keep_apart(const struct sock *sk, const struct sk_buff *skb)
{
	return zcio_enabled() && skb->len >= SZ_32K && zcio_sock_flag(sk, ZCIO_SOCK_RX);
}

/* The driver is handing the skb to the host. */
static inline void zcio_driver_sent(const struct sk_buff *skb)
{
	if (zcio_enabled())
		__zcio_driver_sent(skb);
}

static inline bool zcio_is_sender(const struct sock *sk)
{
	return zcio_enabled() && zcio_sock_flag(sk, ZCIO_SOCK_TX);
}

/* An ACK has come, and TCP has taken what it covers off its queue. */
static inline void zcio_tcp_acked(struct sock *sk)
{
	if (zcio_is_sender(sk))
		__zcio_tcp_acked(sk);
}

/* TCP's write timer has fired for @event. */
static inline void zcio_tcp_timeout(struct sock *sk, int event)
{
	if (zcio_is_sender(sk) && (event == ICSK_TIME_RETRANS || event == ICSK_TIME_PROBE0))
		__zcio_tcp_stalled(sk);
}

/* TCP has thrown its queue away. */
static inline void zcio_tcp_purge(struct sock *sk)
{
	if (zcio_is_sender(sk))
		__zcio_tcp_purge(sk);
}

static inline void zcio_tcp_destroy(struct sock *sk)
{
	if (zcio_is_sender(sk))
		__zcio_tcp_destroy(sk);
}

#endif /* _NET_ZCIO_H */
