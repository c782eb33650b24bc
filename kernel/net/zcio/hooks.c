// SPDX-License-Identifier: GPL-2.0-only
/*
 * Is anything but TLS going to read a packet's payload? Filters and taps read
 * it anew at each look, so with shared pages they could judge one value while
 * TLS gets another. The headers are private, and anything may judge those.
 */

#include <linux/bpf-cgroup.h>
#include <linux/netdevice.h>
#include <linux/netfilter.h>
#include <linux/skmsg.h>
#include <net/raw.h>
#include <net/rawv6.h>
#include <net/zcio_hooks.h>

#include "internal.h"

const char *zcio_ingress_hook(const struct net_device *dev)
{
#ifdef CONFIG_NET_XGRESS
	if (rcu_access_pointer(dev->tcx_ingress))
		return "tc";
#endif
#ifdef CONFIG_NETFILTER_INGRESS
	if (rcu_access_pointer(dev->nf_hooks_ingress))
		return "netfilter";
#endif
	return NULL;
}

static const char *device_hook(const struct net_device *dev)
{
	if (rcu_access_pointer(dev->rx_handler))
		return "rx_handler";
	return rcu_access_pointer(dev->xdp_prog) ? "xdp" : NULL;
}

#ifdef CONFIG_NETFILTER
/* Call before @entries is published. Its ops are not safe to read under RCU. */
void zcio_nf_summarize(struct nf_hook_entries *entries)
{
	struct nf_hook_ops **ops = nf_hook_entries_get_hook_ops(entries);

	entries->headers_only = true;
	for (int i = 0; i < entries->num_hook_entries; i++)
		if (!ops[i]->headers_only &&
		    ops[i]->hook_ops_type != NF_HOOK_OP_NF_TABLES)
			entries->headers_only = false;
}
#endif

static bool netfilter_hooked(const struct net *net, bool ipv6, int hook)
{
#ifdef CONFIG_NETFILTER
	const struct nf_hook_entries *entries =
		rcu_dereference((ipv6 ? net->nf.hooks_ipv6 : net->nf.hooks_ipv4)[hook]);

	return entries && (zcio_strict() || !entries->headers_only);
#else
	return false;
#endif
}

static bool has_raw_socket(const struct net *net, bool ipv6)
{
	struct raw_hashinfo *table = &raw_v4_hashinfo;
	struct sock *sk;

	if (IS_ENABLED(CONFIG_IPV6) && ipv6)
		table = &raw_v6_hashinfo;

	sk_for_each_rcu(sk, &table->ht[raw_hashfunc(net, IPPROTO_TCP)])
		if (inet_sk(sk)->inet_num == IPPROTO_TCP &&
		    net_eq(sock_net(sk), net))
			return true;
	return false;
}

/* This function and those below it must be called under rcu_read_lock(). */
const char *zcio_socket_hook(struct sock *sk)
{
#ifdef CONFIG_CGROUP_BPF
	if (cgroup_bpf_enabled(CGROUP_INET_INGRESS) &&
	    cgroup_bpf_sock_enabled(sk, CGROUP_INET_INGRESS))
		return "cgroup_bpf";
#endif
	if (rcu_access_pointer(sk->sk_filter))
		return "socket_filter";
	return sk_psock(sk) ? "sockmap" : NULL;
}

/* Names the first hook between the driver and @sk that needs a copy, if any. */
const char *zcio_receive_hook(const struct net_device *dev,
			      const struct zcio_frame *frame, struct sock *sk)
{
	bool ipv6 = frame->protocol == htons(ETH_P_IPV6);
	const struct net *net = sock_net(sk);
	const char *hook = zcio_ingress_hook(dev) ?: device_hook(dev);

	if (hook)
		return hook;
	if (zcio_tapped(dev, frame))
		return "tap";
	/* A packet that is forwarded is copied before the hooks on that path. */
	if (zcio_sock_flag(sk, ZCIO_SOCK_RX_INSPECTED) ||
	    netfilter_hooked(net, ipv6, NF_INET_PRE_ROUTING) ||
	    netfilter_hooked(net, ipv6, NF_INET_LOCAL_IN))
		return "netfilter";
	if (has_raw_socket(net, ipv6))
		return "raw_socket";
	return zcio_socket_hook(sk);
}

/*
 * The host gains nothing by misleading a hook on the way out, because it may
 * change the packet after that hook anyway. So only strict mode looks for them.
 */
bool zcio_send_hooked(struct sock *sk, const struct dst_entry *dst)
{
	bool ipv6 = dst->ops->family == AF_INET6;

	if (likely(!zcio_strict()))
		return false;
#ifdef CONFIG_CGROUP_BPF
	if (cgroup_bpf_enabled(CGROUP_INET_EGRESS) &&
	    cgroup_bpf_sock_enabled(sk, CGROUP_INET_EGRESS))
		return true;
#endif
	/* Nothing shows the hooks that lie beyond another kind of device. */
	return !zcio_is_nic(dst->dev) || dev_nit_active(dst->dev) ||
	       netfilter_hooked(sock_net(sk), ipv6, NF_INET_LOCAL_OUT) ||
	       netfilter_hooked(sock_net(sk), ipv6, NF_INET_POST_ROUTING);
}

/* A tc or netfilter hook at egress can send a packet anywhere, whatever its route. */
bool zcio_egress_hooked(const struct net_device *dev)
{
#ifdef CONFIG_NET_XGRESS
	if (rcu_access_pointer(dev->tcx_egress))
		return true;
#endif
#ifdef CONFIG_NETFILTER_EGRESS
	if (rcu_access_pointer(dev->nf_hooks_egress))
		return true;
#endif
	return false;
}
