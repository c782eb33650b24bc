// SPDX-License-Identifier: GPL-2.0-only
/* /sys/kernel/mm/zcio: the state of the pool, and the switch for strict mode. */

#include <linux/kobject.h>
#include <linux/string_choices.h>
#include <linux/sysfs.h>

#include "internal.h"

bool zcio_strict_mode __read_mostly;

static int __init parse_strict(char *value)
{
	/* A mistyped value turns the mode on, which is the safer choice. */
	if (!value || kstrtobool(value, &zcio_strict_mode))
		zcio_strict_mode = true;
	return 0;
}
early_param("zcio_strict", parse_strict);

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

	return sysfs_emit(buf, "%s\n", *zcio_refusal ? zcio_refusal :
			  "the command line does not ask for a pool");
}

/* Show the ranges in the syntax of the command line. */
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
/* Only root may see physical addresses, as in /proc/iomem. */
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

static const struct attribute_group pool_group = { .attrs = pool_attrs };

static int __init zcio_sysfs_init(void)
{
	struct kobject *kobj = kobject_create_and_add("zcio", mm_kobj);
	int err;

	if (!kobj)
		return -ENOMEM;

	err = sysfs_create_group(kobj, &pool_group) ?: zcio_add_stats(kobj);
	if (err)
		kobject_put(kobj);
	return err;
}
subsys_initcall(zcio_sysfs_init);
