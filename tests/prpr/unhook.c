// SPDX-License-Identifier: BSD-3-Clause
/* Preloaded into ovs-vswitchd, it keeps PRPR from hearing of vhost-user messages. */
#include <rte_vhost.h>

int rte_vhost_extern_callback_register(int vid, const struct rte_vhost_user_extern_ops *const ops,
				       void *ctx)
{
	(void)vid;
	(void)ops;
	(void)ctx;
	return 0;
}
