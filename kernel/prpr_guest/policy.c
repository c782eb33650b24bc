// SPDX-License-Identifier: GPL-2.0-only
/* What to ask of the host: the user's rules, and merging for as long as the device wants it. */
#include "port.h"

/* The device is read without RTNL. If it is changing, an event or a refresh follows. */
enum prpr_blocker prpr_blocker(const struct prpr_port *port)
{
	const struct net_device *dev = port->dev;
	netdev_features_t features = READ_ONCE(dev->features);

	/*
	 * virtio-net is a redirect target exactly while it has a native program. The core records
	 * that program only after the notifiers have run.
	 */
	if (READ_ONCE(dev->xdp_features) & NETDEV_XDP_ACT_NDO_XMIT ||
	    rcu_access_pointer(dev->xdp_prog))
		return PRPR_BLOCKED_BY_XDP;
	if (!(features & NETIF_F_GRO_HW))
		return PRPR_BLOCKED_BY_GRO_HW;
	/* The driver still takes merged packets, so a user who asks for them gets them. */
	if (!(features & NETIF_F_GRO) && port->asked[PRPR_MERGE] == PRPR_DEFAULT)
		return PRPR_BLOCKED_BY_GRO;
	return PRPR_UNBLOCKED;
}

/* Fills in the user's rules and nothing more. */
void prpr_users_request(const struct prpr_port *port, struct prpr_request *request)
{
	memcpy(request->rules, port->asked, sizeof(request->rules));
	request->operation = PRPR_OP_RESET;
	for (int rule = 0; rule < PRPR_NR_RULES; rule++)
		if (port->asked[rule] != PRPR_DEFAULT)
			request->operation = PRPR_OP_SET;
}

/* Fills in all but the nonce. */
void prpr_wanted_request(const struct prpr_port *port, struct prpr_request *request)
{
	bool blocked = prpr_blocker(port);

	prpr_users_request(port, request);
	if (blocked || request->rules[PRPR_MERGE] == PRPR_DEFAULT)
		request->rules[PRPR_MERGE] = !blocked;

	/* Where the guest must opt in, a RESET declines too, and a SET would hold interrupts. */
	if (!blocked || port->grant.mode != PRPR_MODE_GUEST)
		request->operation = PRPR_OP_SET;
}
