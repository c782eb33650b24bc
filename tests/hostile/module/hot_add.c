// SPDX-License-Identifier: GPL-2.0-only
/* Add one memory block to a node, as a hotplug driver would. It stays, offline. */

#include <linux/memory.h>
#include <linux/memory_hotplug.h>
#include <linux/module.h>

static int node;
module_param(node, int, 0);
MODULE_PARM_DESC(node, "The node that gets the block");

static unsigned long start;
module_param(start, ulong, 0);
MODULE_PARM_DESC(start, "The block's physical address");

static int __init hot_add_init(void)
{
	return add_memory(node, start, memory_block_size_bytes(), MHP_NONE);
}
module_init(hot_add_init);

/* Without this, the module could not be unloaded to add another block. */
static void __exit hot_add_exit(void)
{
}
module_exit(hot_add_exit);

MODULE_DESCRIPTION("Add a memory block, for a test");
MODULE_LICENSE("GPL");
