/* SPDX-License-Identifier: Apache-2.0 */

/* Sending to the guest, through the ring's engine or past it. */

#include <config.h>
#include "dpdk-prpr-send.h"

#include <rte_mbuf.h>

#include "dp-packet.h"
#include "dpdk-prpr-deadline.h"
#include "dpdk-prpr-frames.h"
#include "dpdk-prpr-irq.h"
#include "dpdk-prpr-port.h"
#include "dpdk-prpr-prefetch.h"
#include "prpr/ring.h"
#include "timeval.h"

BUILD_ASSERT_DECL((int) PRPR_BURST == (int) NETDEV_MAX_BURST);

/* For packets that do not merge, the only gain from prefetching is that their
 * cache misses overlap.  A smaller burst has too few to pay for it. */
#define MIN_PREFETCH_BURST 8

/* Copies 'pkts' to the guest and frees them. */
static void
ring_deliver(struct dpdk_prpr_ring *ring, struct rte_mbuf **pkts,
             unsigned int cnt)
    OVS_REQUIRES(ring->lock)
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
        /* The ring is full, so wake the guest at once to empty it. */
        dpdk_prpr_irq_send(ring, ring->vid);
    }
    ring->n_sent += cnt;
    rte_pktmbuf_free_bulk(pkts, cnt);
}

/* Drops the rule frames in 'pkts', and returns how many packets remain. */
static int
drop_rule_frames(struct rte_mbuf **pkts, int cnt)
{
    struct rte_mbuf *frames[PRPR_BURST];
    int n_frames = dpdk_prpr_extract_frames(pkts, cnt, frames);

    if (OVS_UNLIKELY(n_frames)) {
        rte_pktmbuf_free_bulk(frames, n_frames);
    }
    return cnt - n_frames;
}

/* Drops any rule frames in 'pkts', since only the host may send those to a
 * guest, and delivers the rest.  This is the engine's sink.  Filtering after
 * the engine means one check for each merged packet, not one for each
 * segment. */
static void
ring_filter_and_deliver(void *ring_, struct rte_mbuf **pkts, unsigned int cnt)
{
    struct dpdk_prpr_ring *ring = ring_;
    int n_kept = drop_rule_frames(pkts, cnt);

    dpdk_prpr_assume_held(ring->lock);
    ring->counters[DPDK_PRPR_rule_forged] += cnt - n_kept;
    if (n_kept) {
        ring_deliver(ring, pkts, n_kept);
    }
}

static struct rte_mbuf *
ring_allocate(void *ring_)
{
    struct dpdk_prpr_ring *ring = ring_;

    /* The pool exists, because a packet has already been sent to the port. */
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

static inline unsigned int
ring_prefetch(struct dpdk_prpr_ring *ring, const void **places,
              unsigned int cnt)
    OVS_REQUIRES(ring->lock)
{
    unsigned int found = dpdk_prpr_prefetch(&ring->port->prefetch, ring->vring,
                                            places, cnt);

    ring->counters[DPDK_PRPR_prefetches] += found;
    return found;
}

/* Takes ownership of 'pkts', which have passed the port's MTU check and QoS.
 * The caller holds the 'tx_lock' of 'qid'. */
void
dpdk_prpr_send(struct dpdk_prpr *port, int vid, int qid,
               struct rte_mbuf **pkts, int cnt)
{
    struct dpdk_prpr_ring *ring = &port->queues[qid].to_guest;

    dpdk_prpr_assume_held(ring->lock);
    ring->vid = vid;
    if (ring->engine && !prpr_wants(ring->engine, pkts, cnt)) {
        if (cnt >= MIN_PREFETCH_BURST && prpr_ring_prefetch_pays()) {
            ring_prefetch(ring, NULL, cnt);
        }
        if (cnt) {
            ring_deliver(ring, pkts, cnt);
        }
    } else if (ring->engine && dpdk_prpr_vid(port) >= 0) {
        const void *places[PRPR_BURST];
        unsigned int n_places = ring_prefetch(ring, places, cnt);

        prpr_push_prefetching(ring->engine, pkts, cnt, time_usec(),
                              places, n_places);
    } else {
        ring_filter_and_deliver(ring, pkts, cnt);
    }
    dpdk_prpr_ring_arm(ring);
}
