/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_HOOKS_H
#define _NET_ZCIO_HOOKS_H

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
 * that the driver has confirmed. The transmit hooks drop one that leaves that
 * path, and its socket sends a private, authenticated copy instead.
 */

#include <linux/sizes.h>
#include <net/inet_connection_sock.h>
#include <net/zcio_skb.h>
#include <net/zcio_sock.h>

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
void __zcio_tcp_acked(struct sock *sk);
void __zcio_tcp_stalled(struct sock *sk);
void __zcio_tcp_purge(struct sock *sk);
void __zcio_tcp_destroy(struct sock *sk);

/*
 * TCP has found the socket for a received skb. This may move the skb's head.
 * Returns true if the skb must be dropped, and has then put the socket.
 */
static inline bool zcio_tcp_backstop(struct sock *sk, struct sk_buff *skb,
				     bool refcounted)
{
	return zcio_enabled() && skb_is_nonlinear(skb) &&
	       __zcio_tcp_backstop(sk, skb, refcounted);
}

/* IP is about to forward the skb. This may move its head. Returns true to drop it. */
static inline bool zcio_forward(struct sk_buff *skb)
{
	return zcio_enabled() && __zcio_forward(skb);
}

/*
 * Netfilter is about to read the payload, or hand it on. This may move the skb's
 * head. Returns true to drop it.
 */
static inline bool zcio_inspect(struct sk_buff *skb)
{
	return zcio_enabled() && skb_is_nonlinear(skb) && __zcio_inspect(skb);
}

/* TCP is about to build a segment's header. Returns true to drop the skb. */
static inline bool zcio_tcp_transmit(struct sock *sk, struct sk_buff *skb,
				     bool is_signed)
{
	return zcio_enabled() &&
	       (is_signed || zcio_sock_flag(sk, ZCIO_SOCK_TX)) &&
	       __zcio_tcp_transmit(sk, skb, is_signed);
}

/* The skb is about to be queued on skb->dev. Returns true to drop it. */
static inline bool zcio_dev_xmit(struct sk_buff *skb)
{
	return zcio_enabled() && __zcio_dev_xmit(skb);
}

/* The skb has come in on skb->dev. Returns true to drop it. */
static inline bool zcio_dev_receive(struct sk_buff *skb)
{
	return unlikely(zcio_skb_mark(skb)) && __zcio_dev_receive(skb);
}

/* A local socket or an XDP program is about to get the skb. Returns true to drop it. */
static inline bool zcio_deliver(struct sk_buff *skb)
{
	return unlikely(zcio_skb_mark(skb)) && __zcio_protected_output(skb);
}

/* The skb is about to be encrypted or authenticated. Returns true to drop it. */
static inline bool zcio_protected_output(struct sk_buff *skb)
{
	return zcio_enabled() && __zcio_protected_output(skb);
}

/* Whether a received skb is large enough to stay one of its own in the queue. */
static inline bool zcio_keep_apart(const struct sock *sk, const struct sk_buff *skb)
{
	return zcio_enabled() && skb->len >= SZ_32K && zcio_sock_flag(sk, ZCIO_SOCK_RX);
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

#endif /* _NET_ZCIO_HOOKS_H */
