// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follow a sent packet to where it ends, and tell its socket (I3, I7).
 *
 * The route does not tell where that is, since netfilter and tc can divert each
 * packet. A packet ends at a NIC, where the host may do as it likes, or else at
 * a place that would trust its bytes: a tunnel or any other device that we do
 * not know, xfrm, an XDP program or a local socket. Such a place drops a packet
 * from the pool. Its socket then makes its queue private, and sends it again.
 *
 * A tunnel's packets reach the driver too, but only after the tunnel has
 * reported them.
 */

#include <linux/export.h>
#include <net/tcp.h>
#include <net/zcio_driver.h>
#include <net/zcio_hooks.h>

#include "internal.h"

/*
 * A socket has no token before kTLS starts, and learns from its handshake by way
 * of skb->sk. A listener is left out, because its children inherit its flags.
 */
static struct sock *connection_of(const struct sk_buff *skb)
{
	struct sock *sk = skb->sk;

	if (sk && sk_fullsock(sk) && sk_is_tcp(sk) &&
	    READ_ONCE(sk->sk_state) != TCP_LISTEN)
		return sk;
	return NULL;
}

static void tell_by_token(const struct sk_buff *skb, enum zcio_sock_flag flag)
{
	struct sock *sk = zcio_sender_get(skb, flag);

	if (sk) {
		zcio_sock_set(sk, flag);
		sock_put(sk);
	}
}

/* The token is tried first, because on the way in skb->sk may be the receiver. */
void zcio_went_elsewhere(const struct sk_buff *skb)
{
	if (skb->zcio_mark)
		tell_by_token(skb, ZCIO_SOCK_WENT_ELSEWHERE);
	else if (connection_of(skb))
		zcio_sock_set(skb->sk, ZCIO_SOCK_WENT_ELSEWHERE);
}

void __zcio_driver_sent(const struct sk_buff *skb)
{
	if (connection_of(skb))
		zcio_sock_set(skb->sk, ZCIO_SOCK_REACHED_DRIVER);
	else if (skb->zcio_mark)
		tell_by_token(skb, ZCIO_SOCK_REACHED_DRIVER);

	/* kTLS has counted its own records. */
	if (!skb->zcio_mark)
		zcio_count_tx(ZCIO_TX_COPIED_NOT_TLS, skb->len);
}
EXPORT_SYMBOL_GPL(__zcio_driver_sent);

bool __zcio_tcp_transmit(struct sock *sk, struct sk_buff *skb, bool is_signed)
{
	const struct zcio_sender *sender = zcio_sender(sk);

	if (is_signed)
		zcio_sock_set(sk, ZCIO_SOCK_WENT_ELSEWHERE);
	if (!zcio_sock_flag(sk, ZCIO_SOCK_TX))
		return false;

	skb->zcio_mark = sender->token;
	if (!zcio_range_shared(sender, TCP_SKB_CB(skb)->seq, skb->len))
		return false;

	skb->zcio_mark |= ZCIO_MARK_SHARED;
	if (likely(!zcio_sock_flag(sk, ZCIO_SOCK_WENT_ELSEWHERE)) ||
	    !zcio_defended(ZCIO_DEFENCE_EGRESS))
		return false;

	zcio_reclaim_soon(sk);
	return true;
}

bool __zcio_protected_output(struct sk_buff *skb)
{
	struct sock *sk;

	zcio_went_elsewhere(skb);
	if (!zcio_defended(ZCIO_DEFENCE_EGRESS) ||
	    !(zcio_skb_sent_shared(skb) || zcio_skb_in_pool(skb)))
		return false;

	zcio_count(ZCIO_TX_STOPPED_PACKETS, 1);
	sk = zcio_sender_get(skb, ZCIO_SOCK_RECLAIMING);
	if (sk) {
		zcio_reclaim_soon(sk);
		sock_put(sk);
	}
	return true;
}
EXPORT_SYMBOL_GPL(__zcio_protected_output);

static bool is_on_its_routes_device(const struct sk_buff *skb)
{
	guard(rcu)();
	return connection_of(skb) && zcio_route_device(skb->sk) == skb->dev;
}

/*
 * A tc or netfilter hook of a device can run a program that builds a tunnel of
 * its own. A socket sees those of its route's device before it encrypts, and
 * must be told of the others.
 */
bool __zcio_dev_xmit(struct sk_buff *skb)
{
	if (!zcio_lets_through(skb->dev))
		return __zcio_protected_output(skb);

	if (unlikely(zcio_egress_hooked(skb->dev)) && !is_on_its_routes_device(skb))
		zcio_went_elsewhere(skb);
	return false;
}

/* XDP, Open vSwitch and a packet socket can pass on the bytes without the skb. */
bool __zcio_dev_receive(struct sk_buff *skb)
{
	const struct zcio_frame any = { .protocol = skb->protocol };
	const struct net_device *dev = skb->dev;

	if (!zcio_lets_through(dev) || rcu_access_pointer(dev->xdp_prog) ||
	    netif_is_ovs_port(dev) || zcio_tapped(dev, &any))
		return __zcio_protected_output(skb);

	if (unlikely(zcio_ingress_hook(dev)))
		zcio_went_elsewhere(skb);
	return false;
}
