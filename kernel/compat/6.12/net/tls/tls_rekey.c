// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replacing a TLS 1.3 traffic key (RFC 8446, section 4.6.3).
 *
 * The new key gets a transform of its own.  All that can fail happens before
 * the socket is touched, and then the key, the IV and the sequence number
 * change together, under the socket lock that every record is started under.
 */

#include <crypto/aead.h>

#include "tls.h"
#include "tls_zcio.h"

/* The message's type and its 24-bit length.  The body is one byte. */
static const u8 key_update_header[] = { 24, 0, 0, 1 };

/* A handshake record may begin in the middle of a long message, so one byte
 * proves nothing.  A KeyUpdate that is split, or follows another message, is
 * missed.  That is harmless to a reader who sets the key before reading on,
 * since no call decrypts past a control record.
 */
void __tls_rekey_watch(struct tls_context *ctx, struct sk_buff *skb)
{
	const struct strp_msg *rxm = strp_msg(skb);
	struct tls_sw_context_rx *rx = tls_sw_ctx_rx(ctx);
	u8 header[sizeof(key_update_header)];

	if (rxm->full_len <= sizeof(header) ||
	    skb_copy_bits(skb, rxm->offset, header, sizeof(header)) ||
	    memcmp(header, key_update_header, sizeof(header)))
		return;

	/* With no next record parsed, poll() has none to report. */
	tls_strp_stop(&rx->strp);
	rx->key_expired = 1;
}

/* Ask for the driver of @old, not for whichever is best by now: the socket has
 * acted on its flags, and an open record already holds a request of its size.
 */
static struct crypto_aead *alloc_successor(struct crypto_aead *old,
					   const u8 *key, unsigned int key_len)
{
	struct crypto_aead *aead;
	int err;

	aead = crypto_alloc_aead(crypto_aead_driver_name(old), 0, 0);
	if (IS_ERR(aead))
		return aead;

	err = crypto_aead_setkey(aead, key, key_len);
	if (!err)
		err = crypto_aead_setauthsize(aead, crypto_aead_authsize(old));
	if (!err && crypto_aead_reqsize(aead) > crypto_aead_reqsize(old))
		err = -EOPNOTSUPP;
	if (err) {
		crypto_free_aead(aead);
		return ERR_PTR(err);
	}

	return aead;
}

static int replace_key(struct tls_context *ctx, struct tls_crypto_info *info,
		       const struct tls_cipher_desc *desc, bool tx)
{
	struct cipher_context *cctx = tx ? &ctx->tx : &ctx->rx;
	struct crypto_aead **slot, *aead;
	int err;

	if (tx) {
		/* Records in tx_list keep the old key, and need its transform
		 * until they are encrypted.  An open record has used no key
		 * yet.  It follows the KeyUpdate, so it gets the new one.
		 */
		err = tls_encrypt_async_wait(tls_sw_ctx_tx(ctx));
		if (err)
			return err;
		slot = &tls_sw_ctx_tx(ctx)->aead_send;
	} else {
		/* TLS 1.3 never leaves a decryption in flight. */
		slot = &tls_sw_ctx_rx(ctx)->aead_recv;
	}

	aead = alloc_successor(*slot, crypto_info_key(info, desc), desc->key);
	if (IS_ERR(aead))
		return PTR_ERR(aead);

	crypto_free_aead(*slot);
	*slot = aead;
	memcpy(cctx->iv, crypto_info_salt(info, desc), desc->salt);
	memcpy(cctx->iv + desc->salt, crypto_info_iv(info, desc), desc->iv);
	memcpy(cctx->rec_seq, crypto_info_rec_seq(info, desc), desc->rec_seq);
	memcpy(tx ? &ctx->crypto_send : &ctx->crypto_recv, info,
	       desc->crypto_info);
	return 0;
}

static void resume_rx(struct tls_sw_context_rx *ctx)
{
	if (!ctx->key_expired)
		return;

	/* The parser has not run since we stopped it, so it cannot have failed. */
	ctx->key_expired = 0;
	ctx->strp.stopped = 0;
	tls_strp_check_rcv(&ctx->strp);

	/* That announces a record, but not the end of the stream. */
	if (ctx->strp.sk->sk_shutdown & RCV_SHUTDOWN)
		ctx->saved_data_ready(ctx->strp.sk);
}

/* TLS_TX or TLS_RX for a direction that has a key.  The socket is locked. */
int tls_rekey(struct sock *sk, sockptr_t optval, unsigned int optlen, bool tx)
{
	struct tls_context *ctx = tls_get_ctx(sk);
	const struct tls_prot_info *prot = &ctx->prot_info;
	const struct tls_cipher_desc *desc;
	union tls_crypto_context next;
	int err;

	if (prot->version != TLS_1_3_VERSION ||
	    (tx ? ctx->tx_conf : ctx->rx_conf) != TLS_SW)
		return -EBUSY;

	desc = get_cipher_desc(prot->cipher_type);
	if (optlen != desc->crypto_info || optlen > sizeof(next))
		return -EINVAL;

	if (copy_from_sockptr(&next, optval, optlen))
		err = -EFAULT;
	else if (next.info.version != prot->version ||
		 next.info.cipher_type != prot->cipher_type)
		err = -EINVAL;
	else
		err = replace_key(ctx, &next.info, desc, tx);
	memzero_explicit(&next, sizeof(next));
	if (err)
		return err;

	tls_zcio_start(sk, tx);
	if (!tx)
		resume_rx(tls_sw_ctx_rx(ctx));
	return 0;
}
