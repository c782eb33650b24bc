/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef PRPR_PORT_H
#define PRPR_PORT_H

#include <linux/netdevice.h>
#include <linux/spinlock.h>
#include <linux/sysfs.h>
#include <linux/workqueue.h>

#include "frame.h"

/* What came of the last request. */
enum prpr_state {
	PRPR_DOWN,
	PRPR_PENDING,
	PRPR_GRANTED,
	PRPR_UNANSWERED,
	PRPR_REFUSED,
	PRPR_INVALID,
};

/* Why the device is to get no merged packets. */
enum prpr_blocker {
	PRPR_UNBLOCKED,
	PRPR_BLOCKED_BY_GRO,
	PRPR_BLOCKED_BY_GRO_HW,
	PRPR_BLOCKED_BY_XDP,
};

/**
 * struct prpr_port - the guest's end of one virtio-net device's rule channel
 * @node: in the list of all ports
 * @dev: the device, which outlives the port
 * @receiver: takes the host's frames
 * @work: sends a request: at once, as a retry or as a refresh
 * @lock: guards all that follows, and the time at which @work is due
 * @asked: the user's rules
 * @state: what came of @request
 * @request: the last one sent
 * @awaiting: an ACK to @request is wanted
 * @tries: how often @request has been sent, or 0 if the next one is new
 * @sent_at: when it was last sent, in jiffies
 * @grant: the last valid answer
 */
struct prpr_port {
	struct list_head node;
	struct net_device *dev;
	struct packet_type receiver;
	struct delayed_work work;

	spinlock_t lock; /* See above. */
	u32 asked[PRPR_NR_RULES];
	enum prpr_state state;
	struct prpr_request request;
	bool awaiting;
	unsigned int tries;
	unsigned long sent_at;
	struct prpr_grant grant;
};

/* main.c */
struct prpr_port *prpr_port_find(const struct net_device *dev);

/* channel.c */
void prpr_channel_open(struct prpr_port *port);
void prpr_channel_close(struct prpr_port *port);
void prpr_channel_resend(struct prpr_port *port);

/* policy.c. The caller holds the port's lock. */
enum prpr_blocker prpr_blocker(const struct prpr_port *port);
void prpr_users_request(const struct prpr_port *port, struct prpr_request *request);
void prpr_wanted_request(const struct prpr_port *port, struct prpr_request *request);

/* sysfs.c */
extern const struct attribute_group prpr_sysfs_group;

#endif
