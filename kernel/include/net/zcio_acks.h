/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_ACKS_H
#define _NET_ZCIO_ACKS_H

#include <linux/skbuff.h>

/* A bare ACK that waits for the end of a poll, or for a later one of its flow. */
struct zcio_held_ack {
	struct sk_buff *skb;
	/* Its flow is known to lead straight to a local socket. */
	bool is_local;
};

bool zcio_is_bare_ack(const u8 *frame, unsigned int len);
bool zcio_ack_supersedes(struct zcio_held_ack *held, const struct sk_buff *skb,
			 bool summed);

#endif /* _NET_ZCIO_ACKS_H */
