// SPDX-License-Identifier: GPL-2.0-only
/*
 * Will a packet socket get a frame? Its reader comes later, and must find the
 * bytes that TLS found. A DHCP client holds such a socket for as long as it
 * runs, but its filter turns TCP away on the headers alone.
 */

#include <linux/filter.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "compat.h"
#include "internal.h"

#define OVERLAPS(start, size, type, field)				\
	((start) < ETH_HLEN + offsetofend(type, field) &&		\
	 (start) + (size) > ETH_HLEN + offsetof(type, field))

/*
 * Carry out a filter's load. It fails past the TCP ports, and for the fields that
 * GRO is going to change, since those differ between the packets of a flow.
 */
static bool load(const struct zcio_frame *frame, u64 start, u16 code, u32 *value)
{
	unsigned int size = bpf_size_to_bytes(BPF_SIZE(code));

	if (start + size > (const u8 *)&frame->tcp->seq - frame->copy)
		return false;
	if (frame->protocol == htons(ETH_P_IP) ?
	    OVERLAPS(start, size, struct iphdr, tot_len) ||
	    OVERLAPS(start, size, struct iphdr, check) :
	    OVERLAPS(start, size, struct ipv6hdr, payload_len))
		return false;

	for (*value = 0; size; size--)
		*value = *value << 8 | frame->copy[start++];
	return true;
}

/*
 * Follow a classic filter for as long as it keeps to those bytes. The kernel's
 * own interpreter cannot tell us: it returns 0 for a load past the end too.
 */
static bool rejects_flow(const struct sock_fprog_kern *filter,
			 const struct zcio_frame *frame, u64 base)
{
	u32 a = 0, x = 0;

	for (unsigned int pc = 0; pc < filter->len; pc++) {
		const struct sock_filter *insn = &filter->filter[pc];

		switch (insn->code) {
		case BPF_LD | BPF_ABS | BPF_B:
		case BPF_LD | BPF_ABS | BPF_H:
		case BPF_LD | BPF_ABS | BPF_W:
			if (!load(frame, base + insn->k, insn->code, &a))
				return false;
			break;
		case BPF_LD | BPF_IND | BPF_B:
		case BPF_LD | BPF_IND | BPF_H:
		case BPF_LD | BPF_IND | BPF_W:
			if (!load(frame, base + x + insn->k, insn->code, &a))
				return false;
			break;
		case BPF_LDX | BPF_MSH | BPF_B:
			if (!load(frame, base + insn->k, insn->code, &x))
				return false;
			x = (x & 0xf) * 4;
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			a &= insn->k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
			pc += a == insn->k ? insn->jt : insn->jf;
			break;
		case BPF_JMP | BPF_JSET | BPF_K:
			pc += a & insn->k ? insn->jt : insn->jf;
			break;
		case BPF_RET | BPF_K:
			return !insn->k;
		default:
			return false;
		}
	}
	return false;
}

static bool sees(const struct packet_type *handler, const struct net *net,
		 const struct zcio_frame *frame)
{
	const struct sock *sk = handler->af_packet_priv;
	const struct sk_filter *filter;

	/* Kernel code and fanout groups have no single filter that we could ask. */
	if (!sk || handler->id_match)
		return true;
	if (!net_eq(sock_net(sk), net))
		return false;

	filter = rcu_dereference(sk->sk_filter);
	if (!frame->tcp || zcio_strict() || sk->sk_type == SOCK_PACKET ||
	    !filter || !filter->prog->orig_prog)
		return true;
	return !rejects_flow(filter->prog->orig_prog, frame,
			     sk->sk_type == SOCK_DGRAM ? ETH_HLEN : 0);
}

static bool any_sees(const struct list_head *handlers, const struct net *net,
		     const struct zcio_frame *frame)
{
	const struct packet_type *handler;

	list_for_each_entry_rcu(handler, handlers, list) {
		/* IP itself is on these lists too. */
		bool tap = handler->type == htons(ETH_P_ALL) ||
			   (handler->type == frame->protocol && handler->af_packet_priv);

		if (tap && sees(handler, net, frame))
			return true;
	}
	return false;
}

/* A VRF shows its own taps what its ports receive, after IP has taken it in. */
static bool vrf_tapped(const struct net_device *dev)
{
	const struct net_device *vrf;

	if (likely(!netif_is_l3_slave(dev)))
		return false;

	vrf = netdev_master_upper_dev_get_rcu((struct net_device *)dev);
	return vrf && !list_empty(&vrf->ptype_all);
}

/* If @frame has only its protocol, no filter is taken to reject it. */
bool zcio_tapped(const struct net_device *dev, const struct zcio_frame *frame)
{
	const struct net *net = dev_net(dev);

	return any_sees(zcio_taps_for_all(net), net, frame) ||
	       any_sees(&dev->ptype_all, net, frame) ||
	       any_sees(&dev->ptype_specific, net, frame) ||
	       any_sees(zcio_taps_for(net, frame->protocol), net, frame) ||
	       vrf_tapped(dev);
}
