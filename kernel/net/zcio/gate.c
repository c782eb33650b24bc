// SPDX-License-Identifier: GPL-2.0-only
/* The receive gate: which frames may keep their payload in the pool (I4). */

#include <linux/export.h>
#include <net/inet6_hashtables.h>
#include <net/inet_hashtables.h>
#include <net/zcio_driver.h>

#include "compat.h"
#include "internal.h"

/* Call under rcu_read_lock(), and give the result to sock_gen_put(). */
struct sock *zcio_find_socket(const struct net_device *dev,
			      const struct zcio_frame *frame)
{
	struct net *net = dev_net_rcu(dev);
	const struct tcphdr *tcp = frame->tcp;
	const struct ipv6hdr *ip6 __maybe_unused = frame->ip;
	const struct iphdr *ip4 = frame->ip;

#if IS_ENABLED(CONFIG_IPV6)
	if (frame->protocol == htons(ETH_P_IPV6))
		return zcio_lookup(__inet6_lookup_established, net, &ip6->saddr,
				   tcp->source, &ip6->daddr, ntohs(tcp->dest),
				   dev->ifindex, 0);
#endif
	return zcio_lookup(__inet_lookup_established, net, ip4->saddr, tcp->source,
			   ip4->daddr, ntohs(tcp->dest), dev->ifindex, 0);
}

enum zcio_rx_verdict zcio_socket_verdict(const struct sock *sk)
{
	if (!sk_fullsock(sk))
		return ZCIO_RX_COPIED_NOT_TLS;
	if (zcio_sock_flag(sk, ZCIO_SOCK_RX_OTHER_CIPHER))
		return ZCIO_RX_COPIED_CIPHER;
	if (!zcio_sock_flag(sk, ZCIO_SOCK_RX))
		return ZCIO_RX_COPIED_NOT_TLS;
	return ZCIO_RX_ZERO_COPY;
}

static enum zcio_rx_verdict judge_segment(struct net_device *dev,
					  const struct zcio_frame *frame)
{
	enum zcio_rx_verdict verdict = ZCIO_RX_COPIED_NOT_TLS;
	struct sock *sk;

	rcu_read_lock();
	sk = zcio_find_socket(dev, frame);
	if (sk) {
		verdict = zcio_socket_verdict(sk);
		if (verdict == ZCIO_RX_ZERO_COPY && zcio_receive_hook(dev, frame, sk))
			verdict = ZCIO_RX_COPIED_HOOK;
		sock_gen_put(sk);
	}
	rcu_read_unlock();
	return verdict;
}

/**
 * zcio_gate - copy the start of a frame into an skb, and judge the rest
 * @skb: empty, with its device set and room for ZCIO_COPYBREAK bytes
 * @frame: the frame's first buffer, which the host may be rewriting
 * @len: the length of that buffer
 * @whole: whether it is the only one
 *
 * The driver appends everything past skb->len. It never reads the bytes before
 * that again.
 *
 * Return: ZCIO_RX_ZERO_COPY if the rest may be appended where it lies.
 * Otherwise it must be copied, and this is the reason.
 */
enum zcio_rx_verdict zcio_gate(struct sk_buff *skb, const void *frame,
			       unsigned int len, bool whole)
{
	struct zcio_frame parsed = { .shared = frame, .len = len, .copy = skb->data };
	enum zcio_rx_verdict verdict;

	if (len <= ZCIO_COPYBREAK && (whole || len < ETH_ZLEN)) {
		skb_put_data(skb, frame, len);
		return ZCIO_RX_COPIED_SMALL;
	}

	verdict = zcio_parse_headers(&parsed);
	skb_put(skb, parsed.copied);

	if (!zcio_defended(ZCIO_DEFENCE_GATE))
		return ZCIO_RX_ZERO_COPY;

	return verdict == ZCIO_RX_ZERO_COPY ? judge_segment(skb->dev, &parsed) :
					      verdict;
}
EXPORT_SYMBOL_GPL(zcio_gate);
