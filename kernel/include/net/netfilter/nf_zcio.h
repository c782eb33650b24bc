/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _NF_ZCIO_H
#define _NF_ZCIO_H

/*
 * nftables and shared payload. A packet's headers are private, so most rules
 * can judge it as it is. It is copied when it reaches an expression that is not
 * known to keep to them.
 */

#include <linux/string.h>
#include <net/netfilter/nf_tables.h>
#include <net/netfilter/nf_tables_core.h>
#include <net/zcio_hooks.h>

/* A bit of nft_expr_type.flags, taken from the top, which Linux leaves unused. */
#define NFT_EXPR_HEADERS_ONLY	0x80

/* Call when @type is registered. */
static inline void nft_zcio_classify(struct nft_expr_type *type)
{
	/* None of these reads the payload of a TCP segment, or passes it on. */
	static const char * const audited[] = {
		"bitwise", "byteorder", "cmp", "connlimit", "counter", "ct",
		"dynset", "exthdr", "fib", "hash", "immediate", "last", "limit",
		"lookup", "meta", "notrack", "numgen", "objref", "quota",
		"range", "rt", "socket",
	};

	if (IS_ENABLED(CONFIG_ZCIO) &&
	    match_string(audited, ARRAY_SIZE(audited), type->name) >= 0)
		type->flags |= NFT_EXPR_HEADERS_ONLY;
}

static inline bool nft_zcio_loads_from_head(const struct nft_payload *load,
					    const struct nft_pktinfo *pkt)
{
	const struct sk_buff *skb = pkt->skb;
	int end = load->offset + load->len;

	switch (load->base) {
	case NFT_PAYLOAD_LL_HEADER:
		return end <= ETH_HLEN;
	case NFT_PAYLOAD_NETWORK_HEADER:
		return skb_network_offset(skb) + end <= (int)skb_headlen(skb);
	case NFT_PAYLOAD_TRANSPORT_HEADER:
		return nft_thoff(pkt) + end <= skb_headlen(skb);
	default:
		return false;
	}
}

/* Call before @expr is evaluated. Returns true if it has dropped the packet. */
static inline bool nft_zcio_prepare(const struct nft_expr *expr,
				    struct nft_regs *regs,
				    const struct nft_pktinfo *pkt)
{
	if (!zcio_enabled() || expr->ops->type->flags & NFT_EXPR_HEADERS_ONLY)
		return false;
	if (expr->ops->eval == nft_payload_eval &&
	    nft_zcio_loads_from_head(nft_expr_priv(expr), pkt))
		return false;
	if (!zcio_inspect(pkt->skb))
		return false;

	regs->verdict.code = NF_DROP;
	return true;
}

#endif /* _NF_ZCIO_H */
