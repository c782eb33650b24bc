// SPDX-License-Identifier: GPL-2.0-only
/* /proc/net/zcio: what would become of each kTLS connection's next record. */

#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <net/ipv6.h>
#include <net/netfilter/nf_conntrack_core.h>
#include <net/tcp.h>

#include "internal.h"

static const char * const rx_reasons[ZCIO_NR_RX_VERDICTS] = {
	[ZCIO_RX_ZERO_COPY]		= "zero_copy",
	[ZCIO_RX_COPIED_NOT_TLS]	= "not_tls",
	[ZCIO_RX_COPIED_CIPHER]		= "cipher",
};

static const char * const tx_reasons[ZCIO_NR_TX_VERDICTS] = {
	[ZCIO_TX_ZERO_COPY]		= "zero_copy",
	[ZCIO_TX_COPIED_NOT_TLS]	= "not_tls",
	[ZCIO_TX_COPIED_CIPHER]		= "cipher",
	[ZCIO_TX_COPIED_HOOK]		= "hook",
	[ZCIO_TX_COPIED_PATH_UNKNOWN]	= "path_unknown",
	[ZCIO_TX_COPIED_PATH_ELSEWHERE]	= "path_elsewhere",
};

/* The headers of a segment that arrives for a connection. */
struct example {
	struct zcio_frame frame;
	u8 bytes[NET_IP_ALIGN + ETH_HLEN + sizeof(struct ipv6hdr) + sizeof(struct tcphdr)];
};

static void describe(struct seq_file *seq, const struct sock *sk,
		     struct example *example)
{
	struct ethhdr *eth = (void *)example->bytes + NET_IP_ALIGN;
	struct iphdr *ip4 = (void *)(eth + 1);
	struct tcphdr *tcp = (void *)(ip4 + 1);
	const struct inet_sock *inet = inet_sk(sk);

#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6 && !ipv6_addr_v4mapped(&sk->sk_v6_daddr)) {
		struct ipv6hdr *ip6 = (void *)ip4;

		eth->h_proto = htons(ETH_P_IPV6);
		ip6->version = 6;
		ip6->nexthdr = IPPROTO_TCP;
		ip6->saddr = sk->sk_v6_daddr;
		ip6->daddr = sk->sk_v6_rcv_saddr;
		tcp = (void *)(ip6 + 1);
		seq_printf(seq, "[%pI6c]:%u [%pI6c]:%u", &ip6->daddr,
			   ntohs(inet->inet_sport), &ip6->saddr, ntohs(inet->inet_dport));
	}
#endif
	if (!eth->h_proto) {
		eth->h_proto = htons(ETH_P_IP);
		ip4->version = 4;
		ip4->ihl = sizeof(*ip4) / 4;
		ip4->protocol = IPPROTO_TCP;
		ip4->saddr = inet->inet_daddr;
		ip4->daddr = inet->inet_rcv_saddr;
		seq_printf(seq, "%pI4:%u %pI4:%u", &ip4->daddr, ntohs(inet->inet_sport),
			   &ip4->saddr, ntohs(inet->inet_dport));
	}
	tcp->source = inet->inet_dport;
	tcp->dest = inet->inet_sport;
	example->frame = (struct zcio_frame) {
		.copy = (u8 *)eth, .protocol = eth->h_proto, .ip = ip4, .tcp = tcp,
	};
}

/*
 * The gate looks for a socket with the addresses that a packet has on the wire,
 * so it finds none for a connection that NAT translates.
 */
static bool is_translated(const struct sock *sk, const struct zcio_frame *frame)
{
	bool translated = false;
#if IS_ENABLED(CONFIG_NF_NAT)
	/* Conntrack may be a module. While it is not loaded, there is no NAT. */
	__auto_type find = symbol_get(nf_conntrack_find_get);
	const struct ipv6hdr *ip6 = frame->ip;
	const struct iphdr *ip4 = frame->ip;
	struct nf_conntrack_tuple_hash *found;
	/* Conntrack knows the socket's own addresses only as those that it sends with. */
	struct nf_conntrack_tuple sent = {
		.src.u.tcp.port = frame->tcp->dest,
		.dst.u.tcp.port = frame->tcp->source,
		.dst.protonum = IPPROTO_TCP,
	};

	if (!find)
		return false;

	if (frame->protocol == htons(ETH_P_IPV6)) {
		sent.src.l3num = NFPROTO_IPV6;
		sent.src.u3.in6 = ip6->daddr;
		sent.dst.u3.in6 = ip6->saddr;
	} else {
		sent.src.l3num = NFPROTO_IPV4;
		sent.src.u3.ip = ip4->daddr;
		sent.dst.u3.ip = ip4->saddr;
	}
	found = find(sock_net(sk), &nf_ct_zone_dflt, &sent);
	if (found) {
		struct nf_conn *ct = nf_ct_tuplehash_to_ctrack(found);

		translated = READ_ONCE(ct->status) & IPS_NAT_MASK;
		nf_conntrack_put(&ct->ct_general);
	}
	symbol_put(nf_conntrack_find_get);
#endif
	return translated;
}

/* Packets are taken to arrive on the device that they leave by. */
static void show_receive(struct seq_file *seq, struct sock *sk,
			 const struct zcio_frame *frame)
{
	enum zcio_rx_verdict verdict = zcio_socket_verdict(sk);
	const struct dst_entry *dst = rcu_dereference(sk->sk_dst_cache);
	const char *hook = NULL;

	if (verdict == ZCIO_RX_ZERO_COPY && dst) {
		if (!zcio_is_nic(dst->dev) || dst_xfrm(dst)) {
			seq_puts(seq, "path_elsewhere");
			return;
		}
		if (is_translated(sk, frame)) {
			seq_puts(seq, "nat");
			return;
		}
		hook = zcio_receive_hook(dst->dev, frame, sk);
	}
	seq_printf(seq, "%s%s", hook ? "hook:" : "", hook ?: rx_reasons[verdict]);
}

static enum zcio_tx_verdict send_verdict(struct sock *sk)
{
	return zcio_sock_flag(sk, ZCIO_SOCK_TX) ? zcio_sender_verdict(sk) :
						  ZCIO_TX_COPIED_NOT_TLS;
}

static int show(struct seq_file *seq, void *entry)
{
	struct example example = {};
	struct sock *sk = entry;

	if (entry == SEQ_START_TOKEN) {
		seq_puts(seq, "local remote inode rx tx\n");
		return 0;
	}
	if (!sk_fullsock(sk) || (!zcio_sock_flag(sk, ZCIO_SOCK_TX) &&
				 zcio_socket_verdict(sk) == ZCIO_RX_COPIED_NOT_TLS))
		return 0;

	describe(seq, sk, &example);
	seq_printf(seq, " %llu ", (u64)sock_i_ino(sk));
	rcu_read_lock();
	show_receive(seq, sk, &example.frame);
	rcu_read_unlock();
	seq_printf(seq, " %s\n", tx_reasons[send_verdict(sk)]);
	return 0;
}

static const struct seq_operations operations = {
	.start = tcp_seq_start,
	.next = tcp_seq_next,
	.stop = tcp_seq_stop,
	.show = show,
};

static int __net_init add_file(struct net *net)
{
	static struct tcp_seq_afinfo any_family = { .family = AF_UNSPEC };

	return proc_create_net_data("zcio", 0444, net->proc_net, &operations,
				    sizeof(struct tcp_iter_state),
				    &any_family) ? 0 : -ENOMEM;
}

static void __net_exit remove_file(struct net *net)
{
	remove_proc_entry("zcio", net->proc_net);
}

static struct pernet_operations per_namespace = {
	.init = add_file,
	.exit = remove_file,
};

static int __init zcio_proc_init(void)
{
	return zcio_enabled() ? register_pernet_subsys(&per_namespace) : 0;
}
device_initcall(zcio_proc_init);
