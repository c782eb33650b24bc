/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_PORT_H
#define DPDK_PRPR_PORT_H 1

/* The state of one vhost-user port. */

#include "dpdk-prpr-lock.h"

#include "dpdk-prpr.h"
#include "dpdk-prpr-options.h"
#include "dpdk-prpr-prefetch.h"
#include "dpdk-prpr-ring.h"
#include "openvswitch/list.h"
#include "openvswitch/token-bucket.h"
#include "prpr/channel.h"

struct dpdk_prpr_queue {
    OVS_ALIGNED_VAR(CACHE_LINE_SIZE) struct dpdk_prpr_ring to_guest;
    OVS_ALIGNED_VAR(CACHE_LINE_SIZE) struct dpdk_prpr_ring from_guest;
    rte_spinlock_t rx_lock;     /* 'from_guest.lock'. */
};

struct dpdk_prpr {
    PADDED_MEMBERS(CACHE_LINE_SIZE,
        struct netdev *netdev;
        const struct dpdk_prpr_ops *ops;
        struct dpdk_prpr_queue *queues;
        int n_queues;
        atomic_int vid;         /* -1 while no guest is attached. */
        atomic_bool enabled;    /* The mode is not off. */
        atomic_bool hello_due;
    );

    PADDED_MEMBERS(CACHE_LINE_SIZE,
        atomic_int32_t stream;  /* See prpr_irq_burst(). */
    );

    PADDED_MEMBERS(CACHE_LINE_SIZE,
        struct dpdk_prpr_prefetch prefetch;
    );

    /* This is a spinlock because PMD threads take it to answer the guest. */
    rte_spinlock_t lock;

    /* Only the control functions change 'options', 'queues' and 'n_queues',
     * and they hold 'lock' to do so.  They may read them without it. */
    struct dpdk_prpr_options options;

    struct prpr_channel channel OVS_GUARDED;
    struct token_bucket requests OVS_GUARDED;
    long long int next_hello OVS_GUARDED; /* In ms. */
    int hello_tries OVS_GUARDED;

    /* The port's own counts, and those of queues that no longer exist. */
    uint64_t counters[DPDK_PRPR_N_COUNTERS] OVS_GUARDED;

    /* Why the latest options were refused.  Only the main thread uses it. */
    char *error;

    struct ovs_list list_node;  /* In the list in dpdk-prpr-show.c. */
};

static inline int
dpdk_prpr_vid(struct dpdk_prpr *port)
{
    int vid;

    atomic_read_relaxed(&port->vid, &vid);
    return vid;
}

static inline struct dpdk_prpr_ring *
dpdk_prpr_port_ring(struct dpdk_prpr *port, int vring)
{
    struct dpdk_prpr_queue *queue = &port->queues[vring / 2];

    return vring % 2 ? &queue->from_guest : &queue->to_guest;
}

#endif /* dpdk-prpr-port.h */
