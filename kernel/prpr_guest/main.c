// SPDX-License-Identifier: GPL-2.0-only
/* Gives each virtio-net device a port, and tells it what happens to the device. */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "port.h"

/* RTNL cannot guard the list: sysfs handlers read it, and are removed under RTNL. */
static DEFINE_MUTEX(prpr_ports_lock);
static LIST_HEAD(prpr_ports);

/* The port stays for as long as the caller holds RTNL, or is one of its sysfs handlers. */
struct prpr_port *prpr_port_find(const struct net_device *dev)
{
	struct prpr_port *port, *found = NULL;

	mutex_lock(&prpr_ports_lock);
	list_for_each_entry(port, &prpr_ports, node)
		if (port->dev == dev)
			found = port;
	mutex_unlock(&prpr_ports_lock);
	return found;
}

static bool prpr_is_virtio_net(const struct net_device *dev)
{
	/* A failover master has the same parent as its virtio-net standby. */
	return dev->dev.parent && !netif_is_failover(dev) &&
	       !strcmp(dev_driver_string(dev->dev.parent), "virtio_net");
}

static void prpr_port_update(struct prpr_port *port)
{
	spin_lock_bh(&port->lock);
	prpr_channel_resend(port);
	spin_unlock_bh(&port->lock);
}

static void prpr_port_free(struct prpr_port *port)
{
	mutex_lock(&prpr_ports_lock);
	list_del(&port->node);
	mutex_unlock(&prpr_ports_lock);

	prpr_channel_close(port);
	kfree(port);
}

static int prpr_port_add(struct net_device *dev)
{
	struct prpr_port *port;
	int err;

	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;

	port->dev = dev;
	prpr_channel_open(port);

	mutex_lock(&prpr_ports_lock);
	list_add(&port->node, &prpr_ports);
	mutex_unlock(&prpr_ports_lock);

	err = device_add_group(&dev->dev, &prpr_sysfs_group);
	if (err) {
		prpr_port_free(port);
		return err;
	}
	/* The files are younger than the device, so udev has to look again. */
	kobject_uevent(&dev->dev.kobj, KOBJ_CHANGE);
	return 0;
}

static int prpr_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct prpr_port *port = prpr_port_find(dev);
	int err;

	if (event == NETDEV_REGISTER && prpr_is_virtio_net(dev)) {
		/* A failure is not returned, since a device without rules is better than none. */
		err = prpr_port_add(dev);
		if (err)
			netdev_warn(dev, "cannot keep PRPR rules: %pe\n", ERR_PTR(err));
	}
	if (!port)
		return NOTIFY_DONE;

	switch (event) {
	case NETDEV_UNREGISTER:
		device_remove_group(&dev->dev, &prpr_sysfs_group);
		prpr_port_free(port);
		break;
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_NOTIFY_PEERS:
	case NETDEV_FEAT_CHANGE:
	case NETDEV_XDP_FEAT_CHANGE:
		prpr_port_update(port);
		break;
	}
	return NOTIFY_DONE;
}

static struct notifier_block prpr_notifier = {
	.notifier_call = prpr_netdev_event,
};

/* As a module for a kernel that has it built in, it loads and leaves the devices to the kernel. */
static bool prpr_is_redundant(void)
{
	return IS_BUILTIN(CONFIG_PRPR_GUEST) && __is_defined(MODULE);
}

static int __init prpr_guest_init(void)
{
	if (prpr_is_redundant()) {
		pr_info("prpr_guest: this kernel has it built in, so the module does nothing\n");
		return 0;
	}
	return register_netdevice_notifier(&prpr_notifier);
}

static void __exit prpr_guest_exit(void)
{
	if (!prpr_is_redundant())
		unregister_netdevice_notifier(&prpr_notifier);
}

module_init(prpr_guest_init);
module_exit(prpr_guest_exit);

MODULE_DESCRIPTION("Sets the host's packet reassembly (PRPR) rules for virtio-net devices");
MODULE_LICENSE("GPL");
