/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NET_ZCIO_RECORD_H
#define _NET_ZCIO_RECORD_H

/**
 * DOC: Sending TLS records from the pool
 *
 * kTLS announces each sending key with zcio_sender_set_key(). Before it
 * encrypts a record it asks zcio_send_verdict(), and if that allows it, gets
 * memory from zcio_alloc_record(). It calls zcio_queue_record() just before it
 * gives the result to TCP. The socket frees the record once it is acknowledged.
 * All of these need the socket's lock.
 */

#include <linux/bvec.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <net/zcio_sock.h>

/* A record's first piece has at least this many bytes, unless it is the only one. */
#define ZCIO_MIN_PIECE	32
/* A full record in single pages, with a part of one at each end. */
#define ZCIO_MAX_PIECES	(SZ_16K / PAGE_SIZE + 2)

/* Besides its key, what a record was encrypted with. TLS 1.2 fills both arrays. */
struct zcio_seal {
	u8 nonce[12];
	u8 aad[13];
	u8 aad_size;
};

/* A sent record in the pool. Each piece holds a reference to its page. */
struct zcio_record {
	struct list_head list;
	struct zcio_key *key;
	/* Its size on the wire, in bytes. */
	u32 size;
	/* These two are set when TCP gets it. @start is a TCP sequence number. */
	u32 start;
	struct zcio_seal seal;
	u8 nr_pieces;
	struct bio_vec pieces[ZCIO_MAX_PIECES];
};

bool zcio_sender_set_key(struct sock *sk, const void *bytes, unsigned int size);
enum zcio_tx_verdict zcio_send_verdict(struct sock *sk);
const struct zcio_record *zcio_alloc_record(struct sock *sk, unsigned int size);
void zcio_queue_record(struct sock *sk, struct scatterlist *first,
		       const struct zcio_seal *seal);

#endif /* _NET_ZCIO_RECORD_H */
