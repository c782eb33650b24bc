/* SPDX-License-Identifier: GPL-2.0-only */
/* The rule channel's wire format, as Bifrost's docs/rule-channel.md defines it. */
#ifndef PRPR_FRAME_H
#define PRPR_FRAME_H

#include <linux/if_ether.h>
#include <linux/limits.h>
#include <linux/types.h>

struct net_device;
struct sk_buff;

#define ETH_P_PRPR ETH_P_802_EX1

enum prpr_operation {
	PRPR_OP_SET = 2,
	PRPR_OP_RESET = 3,
	PRPR_OP_ACK = 4,
	PRPR_OP_HELLO = 5,
};

enum prpr_mode {
	PRPR_MODE_GUEST = 1,
	PRPR_MODE_ON = 2,
};

enum prpr_rule {
	PRPR_MERGE,
	PRPR_MAX_SEGMENTS,
	PRPR_TIMEOUT_US,
	PRPR_IRQ_INTERVAL_US,
	PRPR_NR_RULES
};

/* Leaves a rule to the port. It is still all ones when cut to a narrower field. */
#define PRPR_DEFAULT U32_MAX

struct prpr_request {
	enum prpr_operation operation;
	u64 nonce;
	u32 rules[PRPR_NR_RULES];
};

/* What the host claims. It is in range, and that is all that is known of it. */
struct prpr_grant {
	u32 rules[PRPR_NR_RULES];
	u32 segments_cap;
	u32 time_cap_us;
	enum prpr_mode mode;
	bool ipv4;
	bool ipv6;
};

struct prpr_answer {
	enum prpr_operation operation;
	u64 nonce;
	/* 0 if there is a grant, -EOPNOTSUPP for a refusal, -EPROTO for values out of range. */
	int error;
	struct prpr_grant grant;
};

struct sk_buff *prpr_frame_build(struct net_device *dev, const struct prpr_request *request);
bool prpr_frame_parse(const struct sk_buff *skb, struct prpr_answer *answer);

#endif
