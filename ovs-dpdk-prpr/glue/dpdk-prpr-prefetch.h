/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_PREFETCH_H
#define DPDK_PRPR_PREFETCH_H 1

/* Views of a guest's receive rings, through which its buffers are found and
 * prefetched before the vhost library copies into them. */

#include "dpdk-prpr-lock.h"

#include <stdbool.h>

#include "openvswitch/list.h"

/* One port's views.  A structure that is all zeros is valid, and has none. */
struct dpdk_prpr_prefetch {
    /* These three change only while no thread sends to the port. */
    struct dpdk_prpr_view *views;
    int n_views;
    int vid;

    /* The mutex in dpdk-prpr-prefetch.c guards the rest.  'memory' is NULL
     * while the views are closed. */
    bool started OVS_GUARDED;
    struct rte_vhost_memory *memory OVS_GUARDED;
    struct ovs_list list_node OVS_GUARDED;
};

void dpdk_prpr_prefetch_start(struct dpdk_prpr_prefetch *, int vid);
void dpdk_prpr_prefetch_stop(struct dpdk_prpr_prefetch *);
void dpdk_prpr_prefetch_destroy(struct dpdk_prpr_prefetch *);
unsigned int dpdk_prpr_prefetch(struct dpdk_prpr_prefetch *, int vring,
                                const void **places, unsigned int cnt);

#endif /* dpdk-prpr-prefetch.h */
