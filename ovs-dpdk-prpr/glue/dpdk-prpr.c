/* SPDX-License-Identifier: Apache-2.0 */

/* The life of a port: its options, its queues and its guest. */

#include <config.h>
#include "dpdk-prpr-port.h"

#include <limits.h>
#include <linux/virtio_net.h>
#include <string.h>

#include <rte_vhost.h>

#include "dpdk-prpr-channel.h"
#include "dpdk-prpr-deadline.h"
#include "dpdk-prpr-irq.h"
#include "dpdk-prpr-options.h"
#include "dpdk-prpr-prefetch.h"
#include "dpdk-prpr-send.h"
#include "dpdk-prpr-show.h"
#include "netdev-provider.h"
#include "openvswitch/vlog.h"

VLOG_DEFINE_THIS_MODULE(dpdk_prpr);

static atomic_count n_enabled_ports = ATOMIC_COUNT_INIT(0);

/* Returns true if any port has PRPR on.  Every vhost-user port must then send
 * and receive through this module, which keeps rule frames from crossing the
 * switch. */
bool
dpdk_prpr_in_use(void)
{
    return atomic_count_get(&n_enabled_ports) > 0;
}

/* Gives each queue a new engine, or none if 'budget' is 0.  The engines merge
 * nothing until the next dpdk_prpr_channel_apply_rules(). */
static void
port_replace_engines(struct dpdk_prpr *port, uint32_t budget)
    OVS_EXCLUDED(port->lock)
{
    for (int qid = 0; qid < port->n_queues; qid++) {
        struct dpdk_prpr_ring *ring = &port->queues[qid].to_guest;
        struct prpr_engine *old, *new;

        new = budget ? dpdk_prpr_engine_create(ring, budget) : NULL;

        rte_spinlock_lock(&port->lock);
        rte_spinlock_lock(ring->lock);
        dpdk_prpr_ring_flush(ring, dpdk_prpr_vid(port));
        old = ring->engine;
        ring->engine = new;
        for (int i = 0; old && i < PRPR_N_COUNTERS; i++) {
            ring->counters[i] += prpr_counters(old)[i];
        }
        rte_spinlock_unlock(ring->lock);
        rte_spinlock_unlock(&port->lock);

        prpr_destroy(old);
    }
}

static void
port_start_engines(struct dpdk_prpr *port)
    OVS_EXCLUDED(port->lock)
{
    bool enabled = port->options.mode != PRPR_MODE_OFF;
    uint32_t budget = dpdk_prpr_queue_budget(&port->options, port->n_queues);

    port_replace_engines(port, enabled ? budget : 0);

    rte_spinlock_lock(&port->lock);
    dpdk_prpr_channel_apply_rules(port);
    rte_spinlock_unlock(&port->lock);
}

static void
port_set_options(struct dpdk_prpr *port,
                 const struct dpdk_prpr_options *options)
    OVS_EXCLUDED(port->lock)
{
    bool was_enabled = port->options.mode != PRPR_MODE_OFF;
    bool enabled = options->mode != PRPR_MODE_OFF;

    if (enabled && !was_enabled) {
        atomic_count_inc(&n_enabled_ports);
    }

    rte_spinlock_lock(&port->lock);
    port->options = *options;
    port->channel.policy = (struct prpr_policy) {
        .mode = options->mode,
        .max_segments = options->max_segments,
        .timeout_us = options->timeout_us,
        .irq_interval_us = options->irq_interval_us,
        .max_timeout_us = options->max_timeout_us,
    };
    if (!enabled) {
        port->channel.guest_rules = false;
    }
    atomic_store_relaxed(&port->enabled, enabled);
    dpdk_prpr_channel_greet(port);
    rte_spinlock_unlock(&port->lock);

    port_start_engines(port);

    /* While no port is counted, senders bypass this module.  The count drops
     * last, so that their packets cannot overtake held ones. */
    if (was_enabled && !enabled) {
        atomic_count_dec(&n_enabled_ports);
    }
}

struct dpdk_prpr *
dpdk_prpr_create(struct netdev *netdev, const struct dpdk_prpr_ops *ops)
{
    struct dpdk_prpr *port = xzalloc_cacheline(sizeof *port);

    port->netdev = netdev;
    port->ops = ops;
    port->options = dpdk_prpr_default_options;
    atomic_init(&port->vid, -1);
    rte_spinlock_init(&port->lock);
    dpdk_prpr_channel_init(port);
    dpdk_prpr_show_add(port);

    return port;
}

void
dpdk_prpr_destroy(struct dpdk_prpr *port)
{
    dpdk_prpr_show_remove(port);
    port_set_options(port, &dpdk_prpr_default_options);
    dpdk_prpr_prefetch_destroy(&port->prefetch);
    free_cacheline(port->queues);
    free(port->error);
    free_cacheline(port);
}

/* Bad options leave the port as it was, and are reported in its status.
 * Returning an error would make OVS remove the port, so a typo would
 * disconnect the guest. */
void
dpdk_prpr_set_config(struct dpdk_prpr *port, const struct smap *args)
{
    struct dpdk_prpr_options options;
    char *error = dpdk_prpr_options_parse(args, &options);

    if (!nullable_string_is_equal(error, port->error)) {
        if (error) {
            VLOG_WARN("%s: %s; the PRPR options stay as they were.",
                      netdev_get_name(port->netdev), error);
        }
        netdev_change_seq_changed(port->netdev);
    }
    free(port->error);
    port->error = error;

    if (!error && memcmp(&options, &port->options, sizeof options)) {
        port_set_options(port, &options);
        netdev_change_seq_changed(port->netdev);
    }
}

void
dpdk_prpr_get_config(const struct dpdk_prpr *port, struct smap *args)
{
    dpdk_prpr_options_format(&port->options, args);
}

/* No other thread can see 'ring' yet, so this takes no lock. */
static void
ring_init(struct dpdk_prpr_ring *ring, struct dpdk_prpr *port, int vring,
          rte_spinlock_t *lock)
    OVS_NO_THREAD_SAFETY_ANALYSIS
{
    atomic_init(&ring->deadline, LLONG_MAX);
    ring->irq_deadline = LLONG_MAX;
    ring->lock = lock;
    ring->port = port;
    ring->vring = vring;
}

/* Sends an interrupt on a ring that has just started, in case one is owed. */
static void
port_restart_ring(struct dpdk_prpr *port, int vring)
{
    struct dpdk_prpr_ring *ring = dpdk_prpr_port_ring(port, vring);
    int vid = dpdk_prpr_vid(port);

    if (vid >= 0) {
        rte_spinlock_lock(ring->lock);
        dpdk_prpr_irq_restart(ring, vid);
        rte_spinlock_unlock(ring->lock);
    }
}

void
dpdk_prpr_set_n_queues(struct dpdk_prpr *port, int n_queues)
    OVS_EXCLUDED(port->lock)
{
    struct dpdk_prpr_queue *old = port->queues;
    struct dpdk_prpr_queue *queues;

    if (n_queues == port->n_queues) {
        return;
    }
    port_replace_engines(port, 0);

    queues = xzalloc_cacheline(n_queues * sizeof *queues);
    for (int qid = 0; qid < n_queues; qid++) {
        struct dpdk_prpr_queue *queue = &queues[qid];

        rte_spinlock_init(&queue->rx_lock);
        ring_init(&queue->to_guest, port, 2 * qid,
                  port->ops->tx_lock(port->netdev, qid));
        ring_init(&queue->from_guest, port, 2 * qid + 1, &queue->rx_lock);
    }

    rte_spinlock_lock(&port->lock);
    for (int vring = 0; vring < 2 * port->n_queues; vring++) {
        for (int i = 0; i < DPDK_PRPR_N_COUNTERS; i++) {
            port->counters[i] += dpdk_prpr_port_ring(port, vring)->counters[i];
        }
    }
    port->queues = queues;
    port->n_queues = n_queues;
    rte_spinlock_unlock(&port->lock);
    free_cacheline(old);

    port_start_engines(port);
    for (int vring = 0; vring < 2 * n_queues; vring++) {
        port_restart_ring(port, vring);
    }
}

/* Returns the IP versions in which the guest's driver accepts merged packets.
 * We must check this, because the vhost library does not. */
static uint8_t
negotiated_families(int vid)
{
    const uint64_t needed = UINT64_C(1) << VIRTIO_NET_F_GUEST_CSUM
                            | UINT64_C(1) << VIRTIO_NET_F_MRG_RXBUF;
    uint8_t families = 0;
    uint64_t features;

    if (rte_vhost_get_negotiated_features(vid, &features)
        || (features & needed) != needed) {
        return 0;
    }
    if (features & UINT64_C(1) << VIRTIO_NET_F_GUEST_TSO4) {
        families |= PRPR_STATE_IPV4;
    }
    if (features & UINT64_C(1) << VIRTIO_NET_F_GUEST_TSO6) {
        families |= PRPR_STATE_IPV6;
    }
    return families;
}

/* Call this when the guest's device has started, before the datapath sees
 * 'vid'.  A different guest may have connected, so the rules that the previous
 * one set are forgotten. */
void
dpdk_prpr_attach(struct dpdk_prpr *port, int vid)
    OVS_EXCLUDED(port->lock)
{
    dpdk_prpr_prefetch_start(&port->prefetch, vid);

    rte_spinlock_lock(&port->lock);
    port->channel.families = negotiated_families(vid);
    port->channel.guest_rules = false;
    atomic_store_relaxed(&port->stream, 0);
    atomic_store_relaxed(&port->vid, vid);
    dpdk_prpr_channel_apply_rules(port);
    dpdk_prpr_channel_greet(port);
    rte_spinlock_unlock(&port->lock);

    for (int vring = 0; vring < 2 * port->n_queues; vring++) {
        port_restart_ring(port, vring);
    }
}

/* The guest's device is stopping, and 'transmit' already refuses packets.
 * Drops what is held, and sends the interrupts that are owed.
 *
 * A sender may still be on its way to a queue's lock.  It will find the port
 * detached and hold nothing, and the caller waits for it to quiesce before
 * the device can start again. */
void
dpdk_prpr_detach(struct dpdk_prpr *port)
    OVS_EXCLUDED(port->lock)
{
    int vid = dpdk_prpr_vid(port);

    dpdk_prpr_prefetch_stop(&port->prefetch);

    rte_spinlock_lock(&port->lock);
    atomic_store_relaxed(&port->vid, -1);
    for (int vring = 0; vring < 2 * port->n_queues; vring++) {
        struct dpdk_prpr_ring *ring = dpdk_prpr_port_ring(port, vring);

        rte_spinlock_lock(ring->lock);
        dpdk_prpr_ring_flush(ring, vid);
        rte_spinlock_unlock(ring->lock);
    }
    port->channel.families = 0;
    port->channel.guest_rules = false;
    dpdk_prpr_channel_apply_rules(port);
    rte_spinlock_unlock(&port->lock);
}

void
dpdk_prpr_vring_changed(struct dpdk_prpr *port, int vring, bool enabled)
{
    if (vring >= 2 * port->n_queues) {
        return;
    }

    if (enabled) {
        port_restart_ring(port, vring);
    } else {
        struct dpdk_prpr_ring *ring = dpdk_prpr_port_ring(port, vring);

        rte_spinlock_lock(ring->lock);
        dpdk_prpr_ring_flush(ring, dpdk_prpr_vid(port));
        rte_spinlock_unlock(ring->lock);
    }
}
