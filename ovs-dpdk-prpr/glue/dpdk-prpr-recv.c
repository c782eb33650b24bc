/* SPDX-License-Identifier: Apache-2.0 */

/* Receiving from the guest.  The thread that polls a queue also retries the
 * HELLO and the interrupts that could not be sent earlier. */

#include <config.h>
#include "dpdk-prpr-port.h"

#include <limits.h>

#include <rte_vhost.h>

#include "dp-packet.h"
#include "dpdk-prpr-channel.h"
#include "dpdk-prpr-deadline.h"
#include "dpdk-prpr-irq.h"

static bool
port_enabled(struct dpdk_prpr *port)
{
    bool enabled;

    atomic_read_relaxed(&port->enabled, &enabled);
    return enabled;
}

static inline void
ring_retry_irq(struct dpdk_prpr_ring *ring, int vid)
    OVS_EXCLUDED(ring->lock)
{
    bool stranded;

    atomic_read_relaxed(&ring->stranded, &stranded);
    if (OVS_UNLIKELY(stranded)) {
        rte_spinlock_lock(ring->lock);
        dpdk_prpr_irq_send(ring, vid);
        dpdk_prpr_ring_arm(ring);
        rte_spinlock_unlock(ring->lock);
    }
}

/* Stands in for rte_vhost_dequeue_burst(), and keeps back rule frames. */
int
dpdk_prpr_recv(struct dpdk_prpr *port, int vid, int qid,
               struct rte_mempool *mp, struct rte_mbuf **pkts)
{
    struct dpdk_prpr_ring *ring = &port->queues[qid].from_guest;
    long long int deadline;
    bool hello_due, wanted;
    int cnt;

    atomic_read_relaxed(&port->hello_due, &hello_due);
    if (OVS_UNLIKELY(hello_due) && !qid) {
        dpdk_prpr_channel_run(port, vid);
    }
    ring_retry_irq(ring, vid);
    ring_retry_irq(&port->queues[qid].to_guest, vid);

    if (port_enabled(port)) {
        dpdk_prpr_irq_intercept();
    }
    cnt = rte_vhost_dequeue_burst(vid, ring->vring, mp, pkts,
                                  NETDEV_MAX_BURST);
    wanted = dpdk_prpr_irq_intercepted();
    if (!cnt && !wanted) {
        return 0;
    }

    atomic_read_relaxed(&ring->deadline, &deadline);
    if (wanted || deadline != LLONG_MAX || dpdk_prpr_irq_streaming(port)) {
        rte_spinlock_lock(ring->lock);
        dpdk_prpr_irq_burst(ring, vid, wanted, pkts, cnt);
        dpdk_prpr_ring_arm(ring);
        rte_spinlock_unlock(ring->lock);
    }
    return dpdk_prpr_channel_recv(port, vid, pkts, cnt);
}
