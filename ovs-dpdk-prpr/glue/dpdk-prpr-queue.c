/* SPDX-License-Identifier: Apache-2.0 */

/* The datapath: sending, receiving, and meeting deadlines. */

#include <config.h>
#include "dpdk-prpr-private.h"

#include <limits.h>

#include <rte_vhost.h>

#include "dp-packet.h"
#include "netdev-provider.h"
#include "prpr/ring.h"
#include "timeval.h"

BUILD_ASSERT_DECL((int) PRPR_BURST == (int) NETDEV_MAX_BURST);
BUILD_ASSERT_DECL(PRPR_NEVER == LLONG_MAX);

/* Prefetching for packets that do not merge only makes their cache misses
 * overlap, so it takes a few to gain anything. */
#define MIN_PREFETCH_BURST 8

static bool
port_enabled(struct dpdk_prpr *port)
{
    bool enabled;

    atomic_read_relaxed(&port->enabled, &enabled);
    return enabled;
}

/* Publishes the ring's next deadline, and makes it this thread's to meet. */
static void
ring_arm(struct dpdk_prpr_ring *ring)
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

/* Copies 'pkts' to the guest and frees them. */
static void
ring_deliver(struct dpdk_prpr_ring *ring, struct rte_mbuf **pkts,
             unsigned int cnt)
{
    struct dpdk_prpr *port = ring->port;
    unsigned int sent;

    if (ring->irq.interval_us) {
        dpdk_prpr_irq_intercept();
    }
    sent = port->ops->transmit(port->netdev, ring->vring / 2, pkts, cnt);
    dpdk_prpr_irq_burst(ring, ring->vid, dpdk_prpr_irq_intercepted(),
                        pkts, sent);

    if (OVS_UNLIKELY(sent < cnt)) {
        for (unsigned int i = sent; i < cnt; i++) {
            ring->counters[DPDK_PRPR_dropped_segments]
                += MAX(pkts[i]->nb_segs - 1, 1);
        }
        /* The ring is full, and only the guest can empty it. */
        dpdk_prpr_irq_send(ring, ring->vid);
    }
    ring->n_sent += cnt;
    rte_pktmbuf_free_bulk(pkts, cnt);
}

/* The same, less any rule frames.  This comes after the engine, which passes
 * them on, so that it looks at a merged packet only once. */
static void
ring_filter_and_deliver(void *ring_, struct rte_mbuf **pkts, unsigned int cnt)
{
    struct dpdk_prpr_ring *ring = ring_;
    int n_kept = dpdk_prpr_channel_filter(pkts, cnt);

    ring->counters[DPDK_PRPR_rule_forged] += cnt - n_kept;
    if (n_kept) {
        ring_deliver(ring, pkts, n_kept);
    }
}

static struct rte_mbuf *
ring_allocate(void *ring_)
{
    struct dpdk_prpr_ring *ring = ring_;

    /* The pool is there, or no packet could have been sent to the port. */
    return rte_pktmbuf_alloc(ring->port->ops->mempool(ring->port->netdev));
}

struct prpr_engine *
dpdk_prpr_engine_create(struct dpdk_prpr_ring *ring, uint32_t budget)
{
    struct prpr_sink sink = { ring_filter_and_deliver, ring_allocate, ring };
    struct prpr_engine *engine = prpr_create(budget, &sink);

    if (!engine) {
        out_of_memory();
    }
    return engine;
}

/* Leaves no packet and no interrupt waiting. */
void
dpdk_prpr_ring_flush(struct dpdk_prpr_ring *ring, int vid)
{
    if (ring->engine) {
        ring->vid = vid;
        prpr_flush(ring->engine);
    }
    dpdk_prpr_irq_send(ring, vid);
    ring_arm(ring);
}

/* Copies a frame of our own to the guest, if there is room. */
bool
dpdk_prpr_ring_inject(struct dpdk_prpr_ring *ring, int vid,
                      struct rte_mbuf *frame)
{
    bool sent = rte_vhost_enqueue_burst(vid, ring->vring, &frame, 1);

    dpdk_prpr_irq_send(ring, vid);
    ring_arm(ring);
    return sent;
}

/* Takes ownership of 'pkts', which have passed the port's MTU check and QoS.
 * The caller holds the 'tx_lock' of 'qid'. */
void
dpdk_prpr_send(struct dpdk_prpr *port, int vid, int qid,
               struct rte_mbuf **pkts, int cnt)
{
    struct dpdk_prpr_ring *ring = &port->queues[qid].to_guest;

    ring->vid = vid;
    if (ring->engine && !prpr_wants(ring->engine, pkts, cnt)) {
        if (cnt >= MIN_PREFETCH_BURST && prpr_ring_prefetch_pays()) {
            dpdk_prpr_prefetch(ring, NULL, cnt);
        }
        if (cnt) {
            ring_deliver(ring, pkts, cnt);
        }
    } else if (ring->engine && dpdk_prpr_vid(port) >= 0) {
        const void *places[PRPR_BURST];
        unsigned int n_places = dpdk_prpr_prefetch(ring, places, cnt);

        prpr_push_prefetching(ring->engine, pkts, cnt, time_usec(),
                              places, n_places);
    } else {
        ring_filter_and_deliver(ring, pkts, cnt);
    }
    ring_arm(ring);
}

static inline void
ring_retry_irq(struct dpdk_prpr_ring *ring, int vid)
{
    bool stranded;

    atomic_read_relaxed(&ring->stranded, &stranded);
    if (OVS_UNLIKELY(stranded)) {
        rte_spinlock_lock(ring->lock);
        dpdk_prpr_irq_send(ring, vid);
        ring_arm(ring);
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
        ring_arm(ring);
        rte_spinlock_unlock(ring->lock);
    }
    return dpdk_prpr_channel_recv(port, vid, pkts, cnt);
}

static int
ring_run(struct dpdk_prpr_ring *ring, long long int now, bool force)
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
        ring_arm(ring);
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
