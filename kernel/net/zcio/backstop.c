// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copy a packet that passed the gate but is not going straight to the socket
 * that the gate found: the socket has closed since, a route or NAT leads
 * elsewhere, or a firewall rule wants the payload (I4, I5, I7).
 */

#include <linux/export.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <net/inet_hashtables.h>
#include <net/zcio_hooks.h>

#include "internal.h"

/* Returns true if the packet must be dropped. */
static bool make_private(struct sk_buff *skb, enum zcio_stat counter)
{
	/* A packet that this guest sent is judged where it ends, by its mark. */
	if (zcio_skb_sent_shared(skb) || likely(!zcio_skb_in_pool(skb)))
		return false;

	zcio_count(counter, 1);
	return skb_shared(skb) || __skb_linearize(skb);
}

bool __zcio_tcp_backstop(struct sock *sk, struct sk_buff *skb, bool refcounted)
{
	if (zcio_socket_verdict(sk) == ZCIO_RX_ZERO_COPY && !zcio_socket_hook(sk))
		return false;

	if (!zcio_defended(ZCIO_DEFENCE_BACKSTOP) ||
	    !make_private(skb, ZCIO_RX_BACKSTOP_PACKETS))
		return false;

	if (refcounted)
		sock_gen_put(sk);
	return true;
}

bool __zcio_forward(struct sk_buff *skb)
{
	return zcio_defended(ZCIO_DEFENCE_FORWARD) &&
	       make_private(skb, ZCIO_RX_FORWARDED_PACKETS);
}

/*
 * Have the gate copy the rest of this connection. Its copy is cheaper than ours,
 * and needs no large allocation.
 */
static void close_gate(const struct sk_buff *skb)
{
	struct zcio_frame frame = {
		.protocol = skb->protocol,
		.ip = skb_network_header(skb),
	};
	struct sock *sk;

	if (!skb->dev)
		return;

	/* The gate passes no IP options or extension headers. */
	frame.tcp = frame.ip + (frame.protocol == htons(ETH_P_IPV6) ?
				sizeof(struct ipv6hdr) : sizeof(struct iphdr));
	sk = zcio_find_socket(skb->dev, &frame);
	if (!sk)
		return;
	if (sk_fullsock(sk))
		zcio_sock_set(sk, ZCIO_SOCK_RX_INSPECTED);
	sock_gen_put(sk);
}

bool __zcio_inspect(struct sk_buff *skb)
{
	if (likely(!zcio_skb_in_pool(skb)) || !zcio_defended(ZCIO_DEFENCE_INSPECT))
		return false;

	/* The rule may hand the bytes to a program, and they would lose their mark. */
	if (zcio_skb_sent_shared(skb)) {
		zcio_went_elsewhere(skb);
		return false;
	}

	close_gate(skb);
	return make_private(skb, ZCIO_RX_INSPECTED_PACKETS);
}
EXPORT_SYMBOL_GPL(__zcio_inspect);
