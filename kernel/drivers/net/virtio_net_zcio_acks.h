/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _VIRTIO_NET_ZCIO_ACKS_H
#define _VIRTIO_NET_ZCIO_ACKS_H

/*
 * Hold each bare ACK back until the next packet shows whether it is superseded.
 * This is a part of virtio_net.c, and net/zcio/acks.c has the rule.
 */

/* Call before any other packet goes up, and at the end of each poll. */
static void virtnet_zcio_flush_ack(struct virtnet_info *vi, struct receive_queue *rq)
{
	struct sk_buff *ack = zcio_enabled() ? rq->zcio_ack.skb : NULL;

	if (!ack)
		return;

	rq->zcio_ack = (struct zcio_held_ack) {};
	virtnet_zcio_deliver(vi, rq, ack);
}

/* Returns true if it has kept @skb. If not, any earlier ACK has been delivered. */
static bool virtnet_zcio_hold_ack(struct virtnet_info *vi, struct receive_queue *rq,
				  struct sk_buff *skb)
{
	bool summed = skb_vnet_common_hdr(skb)->hdr.flags &
		      (VIRTIO_NET_HDR_F_NEEDS_CSUM | VIRTIO_NET_HDR_F_DATA_VALID);

	if (skb_is_nonlinear(skb) || !zcio_is_bare_ack(skb->data, skb->len)) {
		virtnet_zcio_flush_ack(vi, rq);
		return false;
	}

	if (rq->zcio_ack.skb && zcio_ack_supersedes(&rq->zcio_ack, skb, summed))
		napi_consume_skb(rq->zcio_ack.skb, 1);
	else
		virtnet_zcio_flush_ack(vi, rq);
	rq->zcio_ack.skb = skb;
	return true;
}

#endif /* _VIRTIO_NET_ZCIO_ACKS_H */
