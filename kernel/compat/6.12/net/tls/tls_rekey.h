/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _TLS_REKEY_H
#define _TLS_REKEY_H

#include <linux/sockptr.h>
#include <net/tls.h>
#include <net/tls_prot.h>

int tls_encrypt_async_wait(struct tls_sw_context_tx *ctx);

int tls_rekey(struct sock *sk, sockptr_t optval, unsigned int optlen, bool tx);
void __tls_rekey_watch(struct tls_context *ctx, struct sk_buff *skb);

/* Stop decrypting if @skb, which has just been authenticated, is a KeyUpdate.
 *
 * TLS 1.3 decrypts nothing but application data into the reader's buffer.  For
 * any other type @skb is plaintext that only the kernel can reach.
 */
static inline void tls_rekey_watch(struct tls_context *ctx, struct sk_buff *skb)
{
	const struct sk_skb_cb *cb = (struct sk_skb_cb *)skb->cb;

	if (unlikely(cb->tls.control == TLS_RECORD_TYPE_HANDSHAKE) &&
	    ctx->prot_info.version == TLS_1_3_VERSION)
		__tls_rekey_watch(ctx, skb);
}

#endif /* _TLS_REKEY_H */
