// SPDX-License-Identifier: GPL-2.0-only
/* /sys/class/net/<device>/prpr/, which Bifrost's docs/guest-rules.md describes. */
#include <linux/capability.h>
#include <linux/kstrtox.h>
#include <linux/string.h>

#include "port.h"

struct prpr_rule_attribute {
	struct device_attribute attr;
	enum prpr_rule rule;
};

/* The limits stop short of all ones, which on the wire leaves a rule to the port. */
static const struct {
	u32 min, max;
} prpr_ranges[PRPR_NR_RULES] = {
	[PRPR_MERGE] = { 0, 1 },
	[PRPR_MAX_SEGMENTS] = { 1, U16_MAX - 1 },
	[PRPR_TIMEOUT_US] = { 0, U32_MAX - 1 },
	[PRPR_IRQ_INTERVAL_US] = { 0, U32_MAX - 1 },
};

static struct prpr_port *to_port(struct device *device)
{
	return prpr_port_find(to_net_dev(device));
}

static enum prpr_rule to_rule(struct device_attribute *attr)
{
	return container_of(attr, struct prpr_rule_attribute, attr)->rule;
}

static bool prpr_may_write(const struct prpr_port *port)
{
	return ns_capable(dev_net(port->dev)->user_ns, CAP_NET_ADMIN);
}

static ssize_t asked_show(struct device *device, struct device_attribute *attr, char *buf)
{
	struct prpr_port *port = to_port(device);
	u32 value;

	spin_lock_bh(&port->lock);
	value = port->asked[to_rule(attr)];
	spin_unlock_bh(&port->lock);

	if (value == PRPR_DEFAULT)
		return sysfs_emit(buf, "default\n");
	return sysfs_emit(buf, "%u\n", value);
}

static ssize_t asked_store(struct device *device, struct device_attribute *attr, const char *buf,
			   size_t count)
{
	struct prpr_port *port = to_port(device);
	enum prpr_rule rule = to_rule(attr);
	u32 value = PRPR_DEFAULT;
	int err;

	if (!prpr_may_write(port))
		return -EPERM;

	if (!sysfs_streq(buf, "default")) {
		err = kstrtou32(buf, 10, &value);
		if (err)
			return err;
		if (value < prpr_ranges[rule].min || value > prpr_ranges[rule].max)
			return -ERANGE;
	}

	spin_lock_bh(&port->lock);
	port->asked[rule] = value;
	prpr_channel_resend(port);
	spin_unlock_bh(&port->lock);
	return count;
}

static ssize_t resend_store(struct device *device, struct device_attribute *attr, const char *buf,
			    size_t count)
{
	struct prpr_port *port = to_port(device);

	if (!prpr_may_write(port))
		return -EPERM;
	if (!sysfs_streq(buf, "1"))
		return -EINVAL;

	spin_lock_bh(&port->lock);
	prpr_channel_resend(port);
	spin_unlock_bh(&port->lock);
	return count;
}
static DEVICE_ATTR_WO(resend);

static ssize_t state_show(struct device *device, struct device_attribute *attr, char *buf)
{
	static const char * const names[] = {
		[PRPR_DOWN] = "down",
		[PRPR_PENDING] = "pending",
		[PRPR_GRANTED] = "granted",
		[PRPR_UNANSWERED] = "unanswered",
		[PRPR_REFUSED] = "refused",
		[PRPR_INVALID] = "invalid",
	};
	struct prpr_port *port = to_port(device);
	enum prpr_state state;

	spin_lock_bh(&port->lock);
	state = port->state;
	spin_unlock_bh(&port->lock);
	return sysfs_emit(buf, "%s\n", names[state]);
}
static DEVICE_ATTR_RO(state);

static ssize_t blocked_by_show(struct device *device, struct device_attribute *attr, char *buf)
{
	static const char * const names[] = {
		[PRPR_UNBLOCKED] = "none",
		[PRPR_BLOCKED_BY_GRO] = "gro",
		[PRPR_BLOCKED_BY_GRO_HW] = "rx-gro-hw",
		[PRPR_BLOCKED_BY_XDP] = "xdp",
	};
	struct prpr_port *port = to_port(device);
	enum prpr_blocker blocker;

	spin_lock_bh(&port->lock);
	blocker = prpr_blocker(port);
	spin_unlock_bh(&port->lock);
	return sysfs_emit(buf, "%s\n", names[blocker]);
}
static DEVICE_ATTR_RO(blocked_by);

static int prpr_get_grant(struct prpr_port *port, struct prpr_grant *grant)
{
	int err;

	spin_lock_bh(&port->lock);
	*grant = port->grant;
	err = port->state == PRPR_GRANTED ? 0 : -ENODATA;
	spin_unlock_bh(&port->lock);
	return err;
}

/* A file that shows an expression of "grant", if there is one. */
#define PRPR_GRANT_ATTR(name, format, value)						\
static ssize_t name##_show(struct device *device, struct device_attribute *attr,	\
			   char *buf)							\
{											\
	struct prpr_grant grant;							\
	int err = prpr_get_grant(to_port(device), &grant);				\
											\
	return err ?: sysfs_emit(buf, format, value);					\
}											\
static DEVICE_ATTR_RO(name)

PRPR_GRANT_ATTR(granted_merge, "%u\n", grant.rules[PRPR_MERGE]);
PRPR_GRANT_ATTR(granted_max_segments, "%u\n", grant.rules[PRPR_MAX_SEGMENTS]);
PRPR_GRANT_ATTR(granted_timeout_us, "%u\n", grant.rules[PRPR_TIMEOUT_US]);
PRPR_GRANT_ATTR(granted_irq_interval_us, "%u\n", grant.rules[PRPR_IRQ_INTERVAL_US]);
PRPR_GRANT_ATTR(host_mode, "%s\n", grant.mode == PRPR_MODE_ON ? "on" : "guest");
PRPR_GRANT_ATTR(host_segments_cap, "%u\n", grant.segments_cap);
PRPR_GRANT_ATTR(host_time_cap_us, "%u\n", grant.time_cap_us);
PRPR_GRANT_ATTR(host_ipv4, "%d\n", grant.ipv4);
PRPR_GRANT_ATTR(host_ipv6, "%d\n", grant.ipv6);

#define PRPR_RULE_ATTR(name, index)				\
static struct prpr_rule_attribute rule_attr_##name = {		\
	.attr = __ATTR(name, 0644, asked_show, asked_store),	\
	.rule = index,						\
}

PRPR_RULE_ATTR(merge, PRPR_MERGE);
PRPR_RULE_ATTR(max_segments, PRPR_MAX_SEGMENTS);
PRPR_RULE_ATTR(timeout_us, PRPR_TIMEOUT_US);
PRPR_RULE_ATTR(irq_interval_us, PRPR_IRQ_INTERVAL_US);

static struct attribute *prpr_attrs[] = {
	&rule_attr_merge.attr.attr,
	&rule_attr_max_segments.attr.attr,
	&rule_attr_timeout_us.attr.attr,
	&rule_attr_irq_interval_us.attr.attr,
	&dev_attr_resend.attr,
	&dev_attr_state.attr,
	&dev_attr_blocked_by.attr,
	&dev_attr_granted_merge.attr,
	&dev_attr_granted_max_segments.attr,
	&dev_attr_granted_timeout_us.attr,
	&dev_attr_granted_irq_interval_us.attr,
	&dev_attr_host_mode.attr,
	&dev_attr_host_segments_cap.attr,
	&dev_attr_host_time_cap_us.attr,
	&dev_attr_host_ipv4.attr,
	&dev_attr_host_ipv6.attr,
	NULL
};

const struct attribute_group prpr_sysfs_group = {
	.name = "prpr",
	.attrs = prpr_attrs,
};
