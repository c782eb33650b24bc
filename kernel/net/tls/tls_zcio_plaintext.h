/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _TLS_ZCIO_PLAINTEXT_H
#define _TLS_ZCIO_PLAINTEXT_H

#include <linux/zcio.h>
#include <net/tls.h>

struct sk_buff *__tls_zcio_plaintext_skb(struct sock *sk, struct sk_buff *record,
					 unsigned int len);
int __tls_zcio_copy_out(struct sk_buff *skb, int offset, struct msghdr *msg, int len);
void __tls_zcio_take_back(struct tls_sw_context_rx *ctx, struct sk_buff *skb);

/* Returns an skb to decrypt @record into, or NULL to allocate one as usual. */
static inline struct sk_buff *tls_zcio_plaintext_skb(struct sock *sk, struct sk_buff *record,
						     unsigned int len)
{
	return zcio_enabled() ? __tls_zcio_plaintext_skb(sk, record, len) : NULL;
}

/*
 * Whether @skb came from tls_zcio_plaintext_skb() and is still as it was made. A
 * read_sock() actor may have cloned or changed it.
 */
static inline bool tls_zcio_lent(const struct tls_sw_context_rx *ctx,
				 const struct sk_buff *skb)
{
#ifdef CONFIG_ZCIO
	return skb == ctx->zcio_lent && !skb->cloned && !skb_shared(skb) &&
	       !skb_headlen(skb) && skb_shinfo(skb)->nr_frags == 1;
#else
	return false;
#endif
}

static inline int tls_zcio_copy_out(struct tls_sw_context_rx *ctx, struct sk_buff *skb,
				    int offset, struct msghdr *msg, int len)
{
	if (tls_zcio_lent(ctx, skb))
		return __tls_zcio_copy_out(skb, offset, msg, len);
	return skb_copy_datagram_msg(skb, offset, msg, len);
}

static inline void tls_zcio_consume(struct tls_sw_context_rx *ctx, struct sk_buff *skb)
{
	if (tls_zcio_lent(ctx, skb))
		__tls_zcio_take_back(ctx, skb);
	else
		consume_skb(skb);
}

static inline void tls_zcio_release_rx(struct tls_sw_context_rx *ctx)
{
#ifdef CONFIG_ZCIO
	consume_skb(ctx->zcio_spare);
	ctx->zcio_spare = NULL;
#endif
}

#endif /* _TLS_ZCIO_PLAINTEXT_H */
