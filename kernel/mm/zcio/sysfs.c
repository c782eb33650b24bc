// SPDX-License-Identifier: GPL-2.0-only
/* /sys/kernel/mm/zcio: the state, the ranges and the counters. */

#define pr_fmt(fmt) "zcio: " fmt

#include <linux/export.h>
#include <linux/kobject.h>
#include <linux/string_choices.h>
#include <linux/sysfs.h>

#include "internal.h"

DEFINE_PER_CPU(u64 [ZCIO_NR_STATS], zcio_stats);
EXPORT_PER_CPU_SYMBOL_GPL(zcio_stats);

bool zcio_strict_mode __read_mostly;

static int __init parse_strict(char *value)
{
	/* Whoever mistypes the value has still asked for care. */
	if (!value || kstrtobool(value, &zcio_strict_mode))
		zcio_strict_mode = true;
	return 0;
}
early_param("zcio_strict", parse_strict);

static char refusal[160] __ro_after_init;

bool __init zcio_refuse(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vscnprintf(refusal, sizeof(refusal), format, args);
	va_end(args);

	pr_err("off: %s\n", refusal);
	return false;
}

static ssize_t state_show(struct kobject *kobj, struct kobj_attribute *attr,
			  char *buf)
{
	return sysfs_emit(buf, "%s\n", str_on_off(zcio_enabled()));
}

static ssize_t reason_show(struct kobject *kobj, struct kobj_attribute *attr,
			   char *buf)
{
	if (zcio_enabled())
		return sysfs_emit(buf, "\n");

	return sysfs_emit(buf, "%s\n", *refusal ? refusal :
			  "the command line does not ask for a pool");
}

/* In the syntax of the command line. */
static ssize_t ranges_show(struct kobject *kobj, struct kobj_attribute *attr,
			   char *buf)
{
	const struct zcio_range *range;
	int len = 0;

	for_each_zcio_range(range)
		len += sysfs_emit_at(buf, len, "%s%lluM@%#llx", len ? "," : "",
				     (u64)range->size >> 20, (u64)range->start);
	return len + sysfs_emit_at(buf, len, "\n");
}

static ssize_t nodes_show(struct kobject *kobj, struct kobj_attribute *attr,
			  char *buf)
{
	return sysfs_emit(buf, "%*pbl\n", nodemask_pr_args(&zcio_nodes));
}

static ssize_t size_bytes_show(struct kobject *kobj,
			       struct kobj_attribute *attr, char *buf)
{
	const struct zcio_range *range;
	u64 size = 0;

	for_each_zcio_range(range)
		size += range->size;
	return sysfs_emit(buf, "%llu\n", size);
}

static ssize_t free_bytes_show(struct kobject *kobj,
			       struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n", (u64)PFN_PHYS(zcio_free_page_count()));
}

static ssize_t receive_bytes_show(struct kobject *kobj,
				  struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", atomic_long_read(&zcio_usage.receive) * PAGE_SIZE);
}

static ssize_t send_bytes_show(struct kobject *kobj,
			       struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", atomic_long_read(&zcio_usage.send) * PAGE_SIZE);
}

static ssize_t peak_bytes_show(struct kobject *kobj,
			       struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", READ_ONCE(zcio_usage.peak) * PAGE_SIZE);
}

static ssize_t peak_bytes_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t len)
{
	if (!sysfs_streq(buf, "0"))
		return -EINVAL;

	WRITE_ONCE(zcio_usage.peak, zcio_pages_in_use());
	return len;
}

static ssize_t strict_show(struct kobject *kobj, struct kobj_attribute *attr,
			   char *buf)
{
	return sysfs_emit(buf, "%d\n", zcio_strict());
}

static ssize_t strict_store(struct kobject *kobj, struct kobj_attribute *attr,
			    const char *buf, size_t len)
{
	bool strict;

	if (kstrtobool(buf, &strict))
		return -EINVAL;

	WRITE_ONCE(zcio_strict_mode, strict);
	return len;
}

static struct kobj_attribute state_attr = __ATTR_RO(state);
static struct kobj_attribute reason_attr = __ATTR_RO(reason);
/* Physical addresses are root's business, as in /proc/iomem. */
static struct kobj_attribute ranges_attr = __ATTR_RO_MODE(ranges, 0400);
static struct kobj_attribute nodes_attr = __ATTR_RO(nodes);
static struct kobj_attribute size_bytes_attr = __ATTR_RO(size_bytes);
static struct kobj_attribute free_bytes_attr = __ATTR_RO(free_bytes);
static struct kobj_attribute receive_bytes_attr = __ATTR_RO(receive_bytes);
static struct kobj_attribute send_bytes_attr = __ATTR_RO(send_bytes);
static struct kobj_attribute peak_bytes_attr = __ATTR_RW(peak_bytes);
static struct kobj_attribute strict_attr = __ATTR_RW(strict);

static struct attribute *pool_attrs[] = {
	&state_attr.attr,
	&reason_attr.attr,
	&ranges_attr.attr,
	&nodes_attr.attr,
	&size_bytes_attr.attr,
	&free_bytes_attr.attr,
	&receive_bytes_attr.attr,
	&send_bytes_attr.attr,
	&peak_bytes_attr.attr,
	&strict_attr.attr,
	NULL
};

static ssize_t stat_show(struct kobject *kobj, struct kobj_attribute *attr,
			 char *buf);

#define STAT(name)	__ATTR(name, 0444, stat_show, NULL)

static struct kobj_attribute stats[ZCIO_NR_STATS] = {
	[ZCIO_RX_ZERO_COPY]		= STAT(rx_zero_copy_bytes),
	[ZCIO_RX_COPIED_SMALL]		= STAT(rx_copied_small_bytes),
	[ZCIO_RX_COPIED_PROTOCOL]	= STAT(rx_copied_protocol_bytes),
	[ZCIO_RX_COPIED_TCP_HEADER]	= STAT(rx_copied_tcp_header_bytes),
	[ZCIO_RX_COPIED_NOT_TLS]	= STAT(rx_copied_not_tls_bytes),
	[ZCIO_RX_COPIED_CIPHER]		= STAT(rx_copied_cipher_bytes),
	[ZCIO_RX_COPIED_HOOK]		= STAT(rx_copied_hook_bytes),
	[ZCIO_RX_COPIED_POOL_EMPTY]	= STAT(rx_copied_pool_empty_bytes),
	[ZCIO_RX_COPIED_DRIVER_MODE]	= STAT(rx_copied_driver_mode_bytes),
	[ZCIO_TX_ZERO_COPY]		= STAT(tx_zero_copy_bytes),
	[ZCIO_TX_COPIED_CIPHER]		= STAT(tx_copied_cipher_bytes),
	[ZCIO_TX_COPIED_HOOK]		= STAT(tx_copied_hook_bytes),
	[ZCIO_TX_COPIED_PATH_UNKNOWN]	= STAT(tx_copied_path_unknown_bytes),
	[ZCIO_TX_COPIED_PATH_ELSEWHERE]	= STAT(tx_copied_path_elsewhere_bytes),
	[ZCIO_TX_COPIED_POOL_EMPTY]	= STAT(tx_copied_pool_empty_bytes),
	[ZCIO_TX_COPIED_NOT_TLS]	= STAT(tx_copied_not_tls_bytes),
	[ZCIO_STACK_COPIED]		= STAT(stack_copied_bytes),
	[ZCIO_DMA_DIRECT]		= STAT(dma_direct_bytes),
	[ZCIO_RX_LARGE_BUFFERS]		= STAT(rx_large_buffers),
	[ZCIO_RX_REUSED_BUFFERS]	= STAT(rx_reused_buffers),
	[ZCIO_RX_REUSED_PLAINTEXT]	= STAT(rx_reused_plaintext_buffers),
	[ZCIO_RX_SUPERSEDED_ACKS]	= STAT(rx_superseded_acks),
	[ZCIO_RX_BACKSTOP_PACKETS]	= STAT(rx_backstop_packets),
	[ZCIO_RX_FORWARDED_PACKETS]	= STAT(rx_forwarded_packets),
	[ZCIO_RX_INSPECTED_PACKETS]	= STAT(rx_inspected_packets),
	[ZCIO_RX_FAILED_RECORDS]	= STAT(rx_failed_records),
	[ZCIO_TX_STOPPED_PACKETS]	= STAT(tx_stopped_packets),
	[ZCIO_TX_RECLAIMED_PACKETS]	= STAT(tx_reclaimed_packets),
	[ZCIO_TX_RESET_CONNECTIONS]	= STAT(tx_reset_connections),
};

static struct attribute *stat_attrs[ZCIO_NR_STATS + 1];

static ssize_t stat_show(struct kobject *kobj, struct kobj_attribute *attr,
			 char *buf)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu(zcio_stats[attr - stats], cpu);
	return sysfs_emit(buf, "%llu\n", sum);
}

static const struct attribute_group pool_group = { .attrs = pool_attrs };
static const struct attribute_group stat_group = {
	.name = "stats",
	.attrs = stat_attrs,
};

static const struct attribute_group *groups[] = {
	&pool_group,
	&stat_group,
	NULL
};

static int __init zcio_sysfs_init(void)
{
	struct kobject *kobj = kobject_create_and_add("zcio", mm_kobj);
	int err;

	if (!kobj)
		return -ENOMEM;

	for (int i = 0; i < ZCIO_NR_STATS; i++)
		stat_attrs[i] = &stats[i].attr;

	err = sysfs_create_groups(kobj, groups);
	if (err)
		kobject_put(kobj);
	return err;
}
subsys_initcall(zcio_sysfs_init);
