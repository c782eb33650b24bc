/* SPDX-License-Identifier: Apache-2.0 */

/* Releasing what a ring holds, at its deadline or at once. */

#include <config.h>
#include "dpdk-prpr-deadline.h"

#include "dpdk-prpr-irq.h"
#include "dpdk-prpr-port.h"

/* Delivers all of the ring's held packets, and sends any owed interrupt. */
void
dpdk_prpr_ring_flush(struct dpdk_prpr_ring *ring, int vid)
    OVS_REQUIRES(ring->lock)
{
    if (ring->engine) {
        ring->vid = vid;
        prpr_flush(ring->engine);
    }
    dpdk_prpr_irq_send(ring, vid);
    dpdk_prpr_ring_arm(ring);
}

static int
ring_run(struct dpdk_prpr_ring *ring, long long int now, bool force)
    OVS_EXCLUDED(ring->lock)
{
    long long int deadline;
    unsigned int owner;
    int n_sent;

    atomic_read_relaxed(&ring->deadline, &deadline);
    atomic_read_relaxed(&ring->owner, &owner);
    if (deadline == LLONG_MAX || owner != ovsthread_id_self()) {
        return 0;
    }
    if (!force && now < deadline) {
        netdev_request_send_flush(deadline);
        return 0;
    }

    rte_spinlock_lock(ring->lock);
    ring->vid = dpdk_prpr_vid(ring->port);
    ring->n_sent = 0;
    if (force) {
        dpdk_prpr_ring_flush(ring, ring->vid);
    } else {
        if (ring->engine) {
            prpr_expire(ring->engine, now);
        }
        if (now >= ring->irq_deadline) {
            ring->counters[DPDK_PRPR_irq_timeouts]++;
            dpdk_prpr_irq_send(ring, ring->vid);
        }
        dpdk_prpr_ring_arm(ring);
    }
    n_sent = ring->n_sent;
    rte_spinlock_unlock(ring->lock);

    return n_sent;
}

/* Implements the netdev class's 'send_flush'. */
int
dpdk_prpr_send_flush(struct dpdk_prpr *port, long long int now, bool force)
{
    int n_sent = 0;

    for (int qid = 0; qid < port->n_queues; qid++) {
        n_sent += ring_run(&port->queues[qid].to_guest, now, force);
        ring_run(&port->queues[qid].from_guest, now, force);
    }
    return n_sent;
}
