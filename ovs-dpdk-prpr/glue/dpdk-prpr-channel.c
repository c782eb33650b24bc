/* SPDX-License-Identifier: Apache-2.0 */

/* This code runs in PMD threads on input from the guest, so it logs nothing
 * and leaves the database alone. */

#include <config.h>
#include "dpdk-prpr-channel.h"

#include <limits.h>

#include <rte_mbuf.h>
#include <rte_vhost.h>

#include "dpdk-prpr-deadline.h"
#include "dpdk-prpr-frames.h"
#include "dpdk-prpr-irq.h"
#include "timeval.h"

/* The bucket gains one token each millisecond, so a guest may make 100
 * requests a second. */
#define TOKENS_PER_REQUEST 10
#define REQUEST_BURST 32

/* A HELLO tells the guest that the port has PRPR.  It is retried, because a
 * driver may start the device some time before it posts buffers. */
#define HELLO_RETRY_MS 50
#define HELLO_TRIES 100

void
dpdk_prpr_channel_init(struct dpdk_prpr *port)
{
    token_bucket_init(&port->requests, 1, TOKENS_PER_REQUEST * REQUEST_BURST);
}

/* Delivers all that the port holds, and puts the channel's rules in force. */
void
dpdk_prpr_channel_apply_rules(struct dpdk_prpr *port)
    OVS_REQUIRES(port->lock)
{
    struct prpr_rules rules = prpr_channel_rules(&port->channel);
    int vid = dpdk_prpr_vid(port);

    for (int i = 0; i < 2 * port->n_queues; i++) {
        struct dpdk_prpr_ring *ring = dpdk_prpr_port_ring(port, i);

        rte_spinlock_lock(ring->lock);
        dpdk_prpr_ring_flush(ring, vid);
        if (ring->engine) {
            prpr_set_rules(ring->engine, &rules,
                           port->channel.families & PRPR_STATE_IPV4,
                           port->channel.families & PRPR_STATE_IPV6);
        }
        ring->irq.interval_us = rules.irq_interval_us;
        rte_spinlock_unlock(ring->lock);
    }
}

/* Copies 'message' to the guest.  Returns false if there is no room. */
static bool
send_message(struct dpdk_prpr *port, int vid,
             const struct prpr_message *message)
    OVS_REQUIRES(port->lock)
{
    struct dpdk_prpr_ring *ring = &port->queues[0].to_guest;
    struct rte_mbuf *frame;
    bool sent;

    frame = rte_pktmbuf_alloc(port->ops->mempool(port->netdev));
    if (!frame) {
        return false;
    }
    prpr_frame_encode(message, rte_pktmbuf_mtod(frame, uint8_t *));
    frame->pkt_len = frame->data_len = PRPR_FRAME_BYTES;

    rte_spinlock_lock(ring->lock);
    sent = rte_vhost_enqueue_burst(vid, ring->vring, &frame, 1);
    dpdk_prpr_irq_send(ring, vid);
    dpdk_prpr_ring_arm(ring);
    rte_spinlock_unlock(ring->lock);

    rte_pktmbuf_free(frame);
    return sent;
}

static bool
rules_equal(const struct prpr_rules *a, const struct prpr_rules *b)
{
    return a->merge == b->merge && a->max_segments == b->max_segments
           && a->timeout_us == b->timeout_us
           && a->irq_interval_us == b->irq_interval_us;
}

static void
answer(struct dpdk_prpr *port, int vid, const struct rte_mbuf *frame)
    OVS_REQUIRES(port->lock)
{
    struct prpr_rules before = prpr_channel_rules(&port->channel);
    struct prpr_message request, ack;

    if (!prpr_frame_decode(rte_pktmbuf_mtod(frame, const uint8_t *),
                           frame->data_len, &request)) {
        port->counters[DPDK_PRPR_rule_malformed]++;
        return;
    }

    ack = prpr_channel_answer(&port->channel, &request);
    if (!rules_equal(&before, &ack.rules)) {
        dpdk_prpr_channel_apply_rules(port);
    }
    port->counters[DPDK_PRPR_rule_requests]++;
    port->counters[DPDK_PRPR_rule_refused] += ack.status != PRPR_STATUS_OK;
    if (!send_message(port, vid, &ack)) {
        port->counters[DPDK_PRPR_rule_unanswered]++;
    }
}

/* Consumes the rule frames in 'pkts', which come from the guest, and returns
 * how many packets remain. */
int
dpdk_prpr_channel_recv(struct dpdk_prpr *port, int vid,
                       struct rte_mbuf **pkts, int cnt)
    OVS_EXCLUDED(port->lock)
{
    struct rte_mbuf *frames[PRPR_BURST];
    int n_frames = dpdk_prpr_extract_frames(pkts, cnt, frames);

    if (OVS_LIKELY(!n_frames)) {
        return cnt;
    }

    rte_spinlock_lock(&port->lock);
    if (port->options.mode != PRPR_MODE_OFF && dpdk_prpr_vid(port) >= 0) {
        int i = 0;

        while (i < n_frames
               && token_bucket_withdraw(&port->requests, TOKENS_PER_REQUEST)) {
            answer(port, vid, frames[i++]);
        }
        port->counters[DPDK_PRPR_rule_rate_limited] += n_frames - i;
    }
    rte_spinlock_unlock(&port->lock);

    rte_pktmbuf_free_bulk(frames, n_frames);
    return cnt - n_frames;
}

/* Schedules a HELLO, unless PRPR is off. */
void
dpdk_prpr_channel_greet(struct dpdk_prpr *port)
    OVS_REQUIRES(port->lock)
{
    port->hello_tries = port->options.mode != PRPR_MODE_OFF ? HELLO_TRIES : 0;
    port->next_hello = LLONG_MIN;
    atomic_store_relaxed(&port->hello_due, port->hello_tries > 0);
}

/* Tries to send the HELLO that is due. */
void
dpdk_prpr_channel_run(struct dpdk_prpr *port, int vid)
    OVS_EXCLUDED(port->lock)
{
    long long int now = time_msec();

    if (!rte_spinlock_trylock(&port->lock)) {
        return;
    }
    if (port->hello_tries && now >= port->next_hello) {
        struct prpr_message hello = prpr_channel_hello(&port->channel);

        port->hello_tries = send_message(port, vid, &hello)
                            ? 0 : port->hello_tries - 1;
        port->next_hello = now + HELLO_RETRY_MS;
        atomic_store_relaxed(&port->hello_due, port->hello_tries > 0);
    }
    rte_spinlock_unlock(&port->lock);
}
