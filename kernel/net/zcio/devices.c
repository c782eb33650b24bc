// SPDX-License-Identifier: GPL-2.0-only
/* The kinds of device that a packet from the pool may pass (I7). */

#include <linux/if_arp.h>
#include <net/rtnetlink.h>

#include "internal.h"

/* Whether it is wired hardware. The host provides that, and sees all that it sends. */
bool zcio_is_nic(const struct net_device *dev)
{
#if IS_ENABLED(CONFIG_CFG80211)
	if (dev->ieee80211_ptr)
		return false;
#endif
	return dev->dev.parent && dev->type == ARPHRD_ETHER;
}

/* Whether it is a NIC, or only passes the skb, with its mark, to another device. */
bool zcio_lets_through(const struct net_device *dev)
{
	static const char * const transit[] = {
		"veth", "bridge", "vlan", "bond", "macvlan", "ipvlan", "vrf",
		"team", "ifb",
	};

	return zcio_is_nic(dev) ||
	       (dev->rtnl_link_ops &&
		match_string(transit, ARRAY_SIZE(transit), dev->rtnl_link_ops->kind) >= 0);
}
