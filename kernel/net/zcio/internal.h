/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_INTERNAL_H
#define _NET_ZCIO_INTERNAL_H

#include <net/zcio.h>

/* parse.c: a frame whose start is being copied to private memory. */
struct zcio_frame {
	const u8 *shared;
	unsigned int len;
	/* ZCIO_COPYBREAK bytes of room, of which @copied are filled. */
	u8 *copy;
	unsigned int copied;
	/* Into @copy. Valid if the verdict is ZCIO_RX_ZERO_COPY. */
	__be16 protocol;
	const void *ip;
	const struct tcphdr *tcp;
};

enum zcio_stat zcio_parse_headers(struct zcio_frame *frame);

/* acks.c */
bool zcio_ack_covers(const u8 *earlier, const u8 *later, bool summed);

/* gate.c */
struct sock *zcio_find_socket(const struct net_device *dev,
			      const struct zcio_frame *frame);
enum zcio_stat zcio_socket_verdict(const struct sock *sk);

/* hooks.c */
const char *zcio_socket_hook(struct sock *sk);
const char *zcio_receive_hook(const struct net_device *dev,
			      const struct zcio_frame *frame, struct sock *sk);
bool zcio_send_hooked(struct sock *sk, const struct dst_entry *dst);
bool zcio_egress_hooked(const struct net_device *dev);

/* taps.c */
bool zcio_tapped(const struct net_device *dev, const struct zcio_frame *frame);

/* egress.c */
bool zcio_is_nic(const struct net_device *dev);
void zcio_went_elsewhere(const struct sk_buff *skb);

/* frags.c: each returns a mask with BIT(use) for every use that it finds. */
unsigned int zcio_skb_uses(const struct sk_buff *skb);
unsigned int zcio_skb_condemn(const struct sk_buff *skb);

#endif /* _NET_ZCIO_INTERNAL_H */
