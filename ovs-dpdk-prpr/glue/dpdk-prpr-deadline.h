/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_DEADLINE_H
#define DPDK_PRPR_DEADLINE_H 1

/* When the packets and the interrupt that a ring holds must leave. */

#include "dpdk-prpr-ring.h"

#include <limits.h>

#include "netdev-provider.h"
#include "ovs-thread.h"

BUILD_ASSERT_DECL(PRPR_NEVER == LLONG_MAX);

void dpdk_prpr_ring_flush(struct dpdk_prpr_ring *ring, int vid)
    OVS_REQUIRES(ring->lock);

/* Publishes the ring's next deadline, and makes it this thread's to meet. */
static inline void
dpdk_prpr_ring_arm(struct dpdk_prpr_ring *ring)
    OVS_REQUIRES(ring->lock)
{
    long long int deadline = ring->irq_deadline;

    if (ring->engine) {
        deadline = MIN(deadline, prpr_deadline(ring->engine));
    }
    atomic_store_relaxed(&ring->deadline, deadline);
    if (deadline != LLONG_MAX) {
        atomic_store_relaxed(&ring->owner, ovsthread_id_self());
        netdev_request_send_flush(deadline);
    }
}

#endif /* dpdk-prpr-deadline.h */
