// SPDX-License-Identifier: GPL-2.0-only
/*
 * zcio_test.off=NAME[,NAME]... switches defences off, for the controls of the
 * attack tests. It is also /sys/module/zcio_test/parameters/off, but "node"
 * counts only at boot.
 */

#include <linux/export.h>
#include <linux/moduleparam.h>
#include <linux/string.h>
#include <linux/sysfs.h>
#include <linux/zcio.h>

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "zcio_test."

unsigned long zcio_defences_off __read_mostly;
EXPORT_SYMBOL_GPL(zcio_defences_off);

static const char * const names[ZCIO_NR_DEFENCES] = {
	[ZCIO_DEFENCE_NODE]		= "node",
	[ZCIO_DEFENCE_HOTPLUG]		= "hotplug",
	[ZCIO_DEFENCE_HEAD]		= "head",
	[ZCIO_DEFENCE_CONFINE]		= "confine",
	[ZCIO_DEFENCE_PLAINTEXT]	= "plaintext",
	[ZCIO_DEFENCE_PATH]		= "path",
	[ZCIO_DEFENCE_NONCE]		= "nonce",
	[ZCIO_DEFENCE_GATE]		= "gate",
	[ZCIO_DEFENCE_INSPECT]		= "inspect",
	[ZCIO_DEFENCE_BACKSTOP]		= "backstop",
	[ZCIO_DEFENCE_CIPHER]		= "cipher",
	[ZCIO_DEFENCE_LATCH]		= "latch",
	[ZCIO_DEFENCE_EGRESS]		= "egress",
	[ZCIO_DEFENCE_AUTHENTICATE]	= "authenticate",
	[ZCIO_DEFENCE_FORWARD]		= "forward",
	[ZCIO_DEFENCE_WALK]		= "walk",
};

static int set_off(const char *value, const struct kernel_param *param)
{
	char copy[128], *rest = copy, *name;
	unsigned long off = 0;

	if (!value || strscpy(copy, value) < 0)
		return -EINVAL;

	while ((name = strsep(&rest, ",\n"))) {
		int defence = match_string(names, ZCIO_NR_DEFENCES, name);

		if (defence >= 0)
			off |= BIT(defence);
		else if (*name)
			return -EINVAL;
	}
	WRITE_ONCE(zcio_defences_off, off);
	return 0;
}

static int get_off(char *buf, const struct kernel_param *param)
{
	int len = 0, defence;

	for_each_set_bit(defence, &zcio_defences_off, ZCIO_NR_DEFENCES)
		len += sysfs_emit_at(buf, len, "%s%s", len ? "," : "",
				     names[defence]);
	return len + sysfs_emit_at(buf, len, "\n");
}

static const struct kernel_param_ops off_ops = { .set = set_off, .get = get_off };
module_param_cb(off, &off_ops, NULL, 0600);

/* Nodes are set up before module parameters are read. */
static int __init set_off_early(char *value)
{
	return set_off(value, NULL);
}
early_param("zcio_test.off", set_off_early);
