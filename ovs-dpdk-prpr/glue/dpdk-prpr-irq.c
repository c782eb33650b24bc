/* SPDX-License-Identifier: Apache-2.0 */

/* The vhost library offers us each interrupt from inside an enqueue or a
 * dequeue, where we cannot see the burst's packets.  So we take the interrupt
 * over there, and decide whether to send or hold it after that call
 * returns. */

/* For rte_vhost_notify_guest(). */
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif

#include <config.h>
#include "dpdk-prpr-irq.h"

#include <limits.h>

#include <rte_vhost.h>

#include "dpdk-prpr-port.h"
#include "ovs-thread.h"
#include "timeval.h"

enum intercept_state {
    INTERCEPT_OFF,
    INTERCEPT_ON,
    INTERCEPT_TAKEN,
};

DEFINE_STATIC_PER_THREAD_DATA(enum intercept_state, intercept, INTERCEPT_OFF);

/* Takes over any interrupt from this thread's next call into the library. */
void
dpdk_prpr_irq_intercept(void)
{
    *intercept_get() = INTERCEPT_ON;
}

/* Ends the interception that dpdk_prpr_irq_intercept() began.  Returns true if
 * the library tried to send an interrupt meanwhile. */
bool
dpdk_prpr_irq_intercepted(void)
{
    enum intercept_state *state = intercept_get();
    bool taken = *state == INTERCEPT_TAKEN;

    *state = INTERCEPT_OFF;
    return taken;
}

/* Implements the library's 'guest_notify' callback.  Returning true tells the
 * library that we will send the interrupt. */
bool
dpdk_prpr_guest_notify(int vid OVS_UNUSED, uint16_t vring OVS_UNUSED)
{
    enum intercept_state *state = intercept_get();

    if (*state == INTERCEPT_OFF) {
        return false;
    }
    *state = INTERCEPT_TAKEN;
    return true;
}

bool
dpdk_prpr_irq_streaming(struct dpdk_prpr *port)
{
    int32_t stream;

    atomic_read_relaxed(&port->stream, &stream);
    return stream != 0;
}

/* Returns the ring's size, or 0 if the library cannot reach the ring. */
static uint16_t
ring_mapped_size(const struct dpdk_prpr_ring *ring, int vid)
{
    struct rte_vhost_vring vring;

    if (vid < 0 || rte_vhost_get_vhost_vring(vid, ring->vring, &vring)) {
        return 0;
    }
    return vring.desc && vring.avail && vring.used ? vring.size : 0;
}

/* Sends the interrupt that is owed, if one is.
 *
 * The library ignores the call while an IOTLB invalidation or a new memory
 * table has unmapped the ring.  The interrupt then stays owed, and the thread
 * that polls the queue tries again: the guest may be waiting for it. */
void
dpdk_prpr_irq_send(struct dpdk_prpr_ring *ring, int vid)
    OVS_REQUIRES(ring->lock)
{
    ring->irq_deadline = LLONG_MAX;
    if (!ring->irq_owed) {
        return;
    }

    if (ring_mapped_size(ring, vid)) {
        rte_vhost_notify_guest(vid, ring->vring);
        ring->irq.ring_size = ring_mapped_size(ring, vid);
        if (ring->irq.ring_size) {
            ring->irq_owed = false;
            ring->counters[DPDK_PRPR_irq_sent]++;
            prpr_irq_fired(&ring->irq, time_usec());
        }
    }
    atomic_store_relaxed(&ring->stranded, ring->irq_owed);
}

/* Call this when a ring starts.  The library remembers across a stop of the
 * device that we owe an interrupt, and sends none until we do, but our own
 * record is lost if the queues are reallocated.  So this sends one whenever
 * PRPR is on: a spurious interrupt is harmless. */
void
dpdk_prpr_irq_restart(struct dpdk_prpr_ring *ring, int vid)
    OVS_REQUIRES(ring->lock)
{
    ring->irq_owed |= ring->port->options.mode != PRPR_MODE_OFF;
    dpdk_prpr_irq_send(ring, vid);
}

/* Call this after 'pkts' have crossed the ring.  'wanted' is true if the
 * library tried to interrupt the guest for them.  If an interrupt is owed, for
 * these packets or for earlier ones, this either sends it or sets its
 * deadline. */
void
dpdk_prpr_irq_burst(struct dpdk_prpr_ring *ring, int vid, bool wanted,
                    struct rte_mbuf **pkts, int cnt)
    OVS_REQUIRES(ring->lock)
{
    struct dpdk_prpr *port = ring->port;
    long long int now, deadline;
    int32_t before, stream;

    ring->irq_owed |= wanted;
    atomic_read_relaxed(&port->stream, &before);
    if (!ring->irq_owed && !before) {
        return;
    }
    if (!ring->irq.interval_us || dpdk_prpr_vid(port) < 0) {
        dpdk_prpr_irq_send(ring, vid);
        return;
    }

    now = time_usec();
    stream = before;
    deadline = prpr_irq_burst(&ring->irq, &stream,
                              ring->vring % 2 ? PRPR_FROM_GUEST
                                              : PRPR_TO_GUEST,
                              pkts, cnt, now);
    if (stream != before) {
        atomic_store_relaxed(&port->stream, stream);
    }

    if (!ring->irq_owed) {
        /* The guest is polling, and will find these without our help. */
        ring->irq.slots = 0;
    } else if (deadline <= now) {
        dpdk_prpr_irq_send(ring, vid);
    } else {
        ring->counters[DPDK_PRPR_irq_held] += ring->irq_deadline == LLONG_MAX;
        ring->irq_deadline = deadline;
    }
}
