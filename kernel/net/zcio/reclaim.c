// SPDX-License-Identifier: GPL-2.0-only
/*
 * Move a connection's queued records from the pool to private memory (I7).
 *
 * The host may have rewritten them, so a plain copy would not do. Each record is
 * copied once, and the copy is authenticated under the key, nonce and header
 * that were kept privately. Only then does it replace the shared bytes in TCP's
 * queue. A record that fails ends the connection, as it would have at the peer.
 */

#include <crypto/aead.h>
#include <linux/unaligned.h>
#include <linux/workqueue.h>
#include <net/tls.h>

#include "internal.h"

/* Enough for a record with its header, or with its associated data instead. */
#define RECORD_ROOM	(TLS_AAD_SPACE_SIZE + TLS_MAX_PAYLOAD_SIZE + TLS_TAG_SIZE)

/* TCP tries again, so a lack of large pages is no reason to kill anything. */
#define MAY_FAIL	(__GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct reclaim {
	struct work_struct work;
	struct sock *sk;
	struct crypto_aead *aead;
	struct aead_request *request;
	/* The record whose authentic bytes are in @copy. It may have been freed. */
	const struct zcio_record *checked;
	u8 *copy;
	/* Where the cipher puts the plaintext, which nobody needs. */
	u8 *discard;
	/* Private memory for the new frags. */
	struct page_frag room;
};

/* Returns the length of the header. TLS 1.2's includes a part of the nonce. */
static unsigned int write_header(const struct zcio_record *record, u8 *to)
{
	const struct zcio_seal *seal = &record->seal;

	memcpy(to, seal->aad + seal->aad_size - TLS_HEADER_SIZE, TLS_HEADER_SIZE);
	if (seal->aad_size == TLS_HEADER_SIZE)
		return TLS_HEADER_SIZE;

	put_unaligned_be16(record->size - TLS_HEADER_SIZE,
			   to + TLS_HEADER_SIZE - sizeof(__be16));
	memcpy(to + TLS_HEADER_SIZE, seal->nonce + TLS_CIPHER_AES_GCM_128_SALT_SIZE,
	       TLS_CIPHER_AES_GCM_128_IV_SIZE);
	return TLS_HEADER_SIZE + TLS_CIPHER_AES_GCM_128_IV_SIZE;
}

static int copy_and_check(struct reclaim *reclaim, struct zcio_record *record)
{
	struct zcio_seal *seal = &record->seal;
	struct scatterlist from[2], to;
	unsigned int header, copied = 0;
	DECLARE_CRYPTO_WAIT(wait);
	int err;

	for (unsigned int i = 0; i < record->nr_pieces; i++) {
		memcpy(reclaim->copy + copied, bvec_virt(&record->pieces[i]),
		       record->pieces[i].bv_len);
		copied += record->pieces[i].bv_len;
	}
	header = write_header(record, reclaim->copy);
	if (!zcio_defended(ZCIO_DEFENCE_AUTHENTICATE))
		return 0;

	err = crypto_aead_setkey(reclaim->aead, record->key->bytes, record->key->size);
	if (err)
		return err;

	sg_init_table(from, ARRAY_SIZE(from));
	sg_set_buf(&from[0], seal->aad, seal->aad_size);
	sg_set_buf(&from[1], reclaim->copy + header, record->size - header);
	sg_init_one(&to, reclaim->discard, RECORD_ROOM);
	aead_request_set_callback(reclaim->request, CRYPTO_TFM_REQ_MAY_BACKLOG,
				  crypto_req_done, &wait);
	aead_request_set_ad(reclaim->request, seal->aad_size);
	aead_request_set_crypt(reclaim->request, from, &to, record->size - header,
			       seal->nonce);
	return crypto_wait_req(crypto_aead_decrypt(reclaim->request), &wait);
}

/* @to holds the stream from @start to @end. Overwrite all that came from the pool. */
static int overwrite_records(struct reclaim *reclaim, u8 *to, u32 start, u32 end)
{
	struct zcio_record *record;

	list_for_each_entry(record, &zcio_sender(reclaim->sk)->queued, list) {
		u32 from = after(record->start, start) ? record->start : start;
		u32 until = before(zcio_record_end(record), end) ?
			    zcio_record_end(record) : end;

		if (!before(from, end))
			break;
		if (!before(from, until))
			continue;

		if (reclaim->checked != record) {
			int err = copy_and_check(reclaim, record);

			if (err)
				return err;
			reclaim->checked = record;
		}
		memcpy(to + (from - start), reclaim->copy + (from - record->start),
		       until - from);
	}
	return 0;
}

static bool make_room(struct reclaim *reclaim, unsigned int len)
{
	struct page_frag *room = &reclaim->room;

	if (room->page && room->offset + len <= room->size)
		return true;

	zcio_frag_release(room);
	room->page = alloc_pages(reclaim->sk->sk_allocation | __GFP_COMP | MAY_FAIL,
				 get_order(len));
	room->offset = 0;
	room->size = PAGE_SIZE << get_order(len);
	return room->page;
}

static int replace_frag(struct reclaim *reclaim, struct sk_buff *skb,
			skb_frag_t *frag, unsigned int offset)
{
	struct page_frag *room = &reclaim->room;
	unsigned int len = skb_frag_size(frag);
	u32 seq = TCP_SKB_CB(skb)->seq + offset;
	u8 *to;
	int err;

	if (!make_room(reclaim, len))
		return -ENOMEM;

	/* Private records may lie between shared ones. */
	to = page_address(room->page) + room->offset;
	err = skb_copy_bits(skb, offset, to, len) ?:
	      overwrite_records(reclaim, to, seq, seq + len);
	if (err)
		return err;

	put_page(skb_frag_page(frag));
	get_page(room->page);
	skb_frag_fill_page_desc(frag, room->page, room->offset, len);
	room->offset += len;
	return 0;
}

static int reclaim_skb(struct reclaim *reclaim, struct sk_buff *skb)
{
	struct zcio_sender *sender = zcio_sender(reclaim->sk);
	u32 seq = TCP_SKB_CB(skb)->seq;
	unsigned int offset = 0;

	if (!zcio_range_shared(sender, seq, skb->len))
		return 0;
	/* A clone that is still on its way keeps the old frags, and its mark. */
	if (skb_unclone_keeptruesize(skb, reclaim->sk->sk_allocation))
		return -ENOMEM;

	for (int i = 0; i < skb_shinfo(skb)->nr_frags; i++) {
		skb_frag_t *frag = &skb_shinfo(skb)->frags[i];

		if (zcio_frag_in_pool(frag) ||
		    zcio_range_shared(sender, seq + offset, skb_frag_size(frag))) {
			int err = replace_frag(reclaim, skb, frag, offset);

			if (err)
				return err;
		}
		offset += skb_frag_size(frag);
	}
	zcio_release_until(sender, seq + skb->len);
	zcio_count(ZCIO_TX_RECLAIMED_PACKETS, 1);
	cond_resched();
	return 0;
}

static int reclaim_queues(struct reclaim *reclaim)
{
	struct sock *sk = reclaim->sk;
	struct sk_buff *skb;
	int err;

	skb_rbtree_walk(skb, &sk->tcp_rtx_queue) {
		err = reclaim_skb(reclaim, skb);
		if (err)
			return err;
	}
	skb_queue_walk(&sk->sk_write_queue, skb) {
		err = reclaim_skb(reclaim, skb);
		if (err)
			return err;
	}
	return 0;
}

/* Send what zcio_tcp_transmit() has turned away. */
static void resume_sending(struct sock *sk)
{
	clear_bit(ZCIO_SOCK_RECLAIMING, &inet_sk(sk)->inet_flags);
	tcp_mstamp_refresh(tcp_sk(sk));
	tcp_xmit_retransmit_queue(sk);
	tcp_push_pending_frames(sk);
}

static int reclaim_socket(struct reclaim *reclaim)
{
	struct sock *sk = reclaim->sk;
	int err = -ENOMEM;

	reclaim->aead = crypto_alloc_aead("gcm(aes)", 0, 0);
	if (IS_ERR(reclaim->aead))
		return PTR_ERR(reclaim->aead);

	reclaim->request = aead_request_alloc(reclaim->aead, GFP_KERNEL);
	reclaim->copy = kmalloc(RECORD_ROOM, GFP_KERNEL | MAY_FAIL);
	reclaim->discard = kmalloc(RECORD_ROOM, GFP_KERNEL | MAY_FAIL);
	if (reclaim->request && reclaim->copy && reclaim->discard) {
		lock_sock(sk);
		err = reclaim_queues(reclaim);
		if (!err)
			resume_sending(sk);
		release_sock(sk);
	}
	zcio_frag_release(&reclaim->room);
	kfree_sensitive(reclaim->discard);
	kfree(reclaim->copy);
	aead_request_free(reclaim->request);
	crypto_free_aead(reclaim->aead);
	return err;
}

static void reclaim_now(struct work_struct *work)
{
	struct reclaim *reclaim = container_of(work, struct reclaim, work);
	int err = reclaim_socket(reclaim);
	struct sock *sk = reclaim->sk;

	/* After a forgery the flag stays set, so the host has no second try. */
	if (err == -EBADMSG) {
		net_notice_ratelimited("zcio: resetting a connection whose queued record the host has changed\n");
		if (!tcp_abort(sk, ECONNABORTED))
			zcio_count(ZCIO_TX_RESET_CONNECTIONS, 1);
	} else if (err) {
		clear_bit(ZCIO_SOCK_RECLAIMING, &inet_sk(sk)->inet_flags);
	}
	sock_put(sk);
	kfree(reclaim);
}

/*
 * Context: Any but a hard interrupt, with a reference to @sk. If memory is
 * short, TCP's next try to send comes here again.
 */
void zcio_reclaim_soon(struct sock *sk)
{
	struct reclaim *reclaim;

	if (test_and_set_bit(ZCIO_SOCK_RECLAIMING, &inet_sk(sk)->inet_flags))
		return;

	reclaim = kzalloc(sizeof(*reclaim), GFP_ATOMIC | __GFP_NOWARN);
	if (!reclaim) {
		clear_bit(ZCIO_SOCK_RECLAIMING, &inet_sk(sk)->inet_flags);
		return;
	}
	sock_hold(sk);
	reclaim->sk = sk;
	INIT_WORK(&reclaim->work, reclaim_now);
	schedule_work(&reclaim->work);
}
