/* SPDX-License-Identifier: Apache-2.0 */

/* A view reads a ring without the vhost library's locks, so it must be closed
 * whenever the library may unmap the guest's memory.  That happens only after
 * 'destroy_device', or while the library handles a vhost-user message.  The
 * library calls us before and after each message.
 *
 * It makes those calls with its queues locked, and a sender may be waiting for
 * one of the queues with its 'tx_lock' held.  To avoid a deadlock, the calls
 * take only this file's locks, and nothing waits for another lock while it
 * holds those. */

#include <config.h>
#include "dpdk-prpr-prefetch.h"

#include <linux/virtio_config.h>

#include <rte_vhost.h>

#include "ovs-thread.h"
#include "prpr/ring.h"
#include "util.h"

struct dpdk_prpr_view {
    PADDED_MEMBERS(CACHE_LINE_SIZE,
        rte_spinlock_t lock;
        bool open OVS_GUARDED;
        struct prpr_ring ring OVS_GUARDED;
    );
};

static struct ovs_mutex mutex = OVS_MUTEX_INITIALIZER;
static struct ovs_list started OVS_GUARDED_BY(mutex)
    = OVS_LIST_INITIALIZER(&started);

static bool
has_feature(int vid, int bit)
{
    uint64_t features;

    return !rte_vhost_get_negotiated_features(vid, &features)
           && features & UINT64_C(1) << bit;
}

static void
open_views(struct dpdk_prpr_prefetch *prefetch)
    OVS_REQUIRES(mutex)
{
    bool packed = has_feature(prefetch->vid, VIRTIO_F_RING_PACKED);

    if (rte_vhost_get_mem_table(prefetch->vid, &prefetch->memory)) {
        return;
    }
    for (int qid = 0; qid < prefetch->n_views; qid++) {
        struct dpdk_prpr_view *view = &prefetch->views[qid];
        struct rte_vhost_vring vring;

        if (!rte_vhost_get_vhost_vring(prefetch->vid, 2 * qid, &vring)) {
            rte_spinlock_lock(&view->lock);
            view->open = prpr_ring_init(&view->ring, prefetch->memory, &vring,
                                        packed);
            rte_spinlock_unlock(&view->lock);
        }
    }
}

static void
close_views(struct dpdk_prpr_prefetch *prefetch)
    OVS_REQUIRES(mutex)
{
    for (int qid = 0; qid < prefetch->n_views; qid++) {
        struct dpdk_prpr_view *view = &prefetch->views[qid];

        rte_spinlock_lock(&view->lock);
        view->open = false;
        rte_spinlock_unlock(&view->lock);
    }
    free(prefetch->memory);
    prefetch->memory = NULL;
}

static void
stop(struct dpdk_prpr_prefetch *prefetch)
    OVS_REQUIRES(mutex)
{
    if (prefetch->started) {
        close_views(prefetch);
        ovs_list_remove(&prefetch->list_node);
        prefetch->started = false;
    }
}

static struct dpdk_prpr_prefetch *
find_started(int vid)
    OVS_REQUIRES(mutex)
{
    struct dpdk_prpr_prefetch *prefetch;

    LIST_FOR_EACH (prefetch, list_node, &started) {
        if (prefetch->vid == vid) {
            return prefetch;
        }
    }
    return NULL;
}

static enum rte_vhost_msg_result
before_message(int vid, void *message OVS_UNUSED)
    OVS_EXCLUDED(mutex)
{
    struct dpdk_prpr_prefetch *prefetch;

    ovs_mutex_lock(&mutex);
    prefetch = find_started(vid);
    if (prefetch && prefetch->memory) {
        close_views(prefetch);
    } else if (prefetch) {
        /* The views are still closed, so the previous message failed and
         * after_message() was not called.  The library may now have no memory
         * table, in which case rte_vhost_get_mem_table() would crash.  Give up
         * prefetching until the device starts again. */
        stop(prefetch);
    }
    ovs_mutex_unlock(&mutex);

    return RTE_VHOST_MSG_RESULT_NOT_HANDLED;
}

static enum rte_vhost_msg_result
after_message(int vid, void *message OVS_UNUSED)
    OVS_EXCLUDED(mutex)
{
    struct dpdk_prpr_prefetch *prefetch;

    ovs_mutex_lock(&mutex);
    prefetch = find_started(vid);
    if (prefetch) {
        open_views(prefetch);
    }
    ovs_mutex_unlock(&mutex);

    return RTE_VHOST_MSG_RESULT_NOT_HANDLED;
}

/* Call this from 'new_device', while no thread sends to the port. */
void
dpdk_prpr_prefetch_start(struct dpdk_prpr_prefetch *prefetch, int vid)
    OVS_EXCLUDED(mutex)
{
    static const struct rte_vhost_user_extern_ops ops = {
        .pre_msg_handle = before_message,
        .post_msg_handle = after_message,
    };

    dpdk_prpr_prefetch_destroy(prefetch);

    /* Behind an IOMMU, the ring holds addresses that only the library can
     * translate, so such a device gets no views. */
    if (has_feature(vid, VIRTIO_F_ACCESS_PLATFORM)
        || rte_vhost_extern_callback_register(vid, &ops, NULL)) {
        return;
    }

    ovs_mutex_lock(&mutex);
    prefetch->vid = vid;
    prefetch->n_views = rte_vhost_get_vring_num(vid) / 2;
    prefetch->views = xzalloc_cacheline(prefetch->n_views
                                        * sizeof *prefetch->views);
    for (int qid = 0; qid < prefetch->n_views; qid++) {
        rte_spinlock_init(&prefetch->views[qid].lock);
    }
    prefetch->started = true;
    ovs_list_push_back(&started, &prefetch->list_node);
    open_views(prefetch);
    ovs_mutex_unlock(&mutex);
}

/* Once this returns, no thread reads the guest's memory through a view. */
void
dpdk_prpr_prefetch_stop(struct dpdk_prpr_prefetch *prefetch)
    OVS_EXCLUDED(mutex)
{
    ovs_mutex_lock(&mutex);
    stop(prefetch);
    ovs_mutex_unlock(&mutex);
}

/* No thread may be sending to the port. */
void
dpdk_prpr_prefetch_destroy(struct dpdk_prpr_prefetch *prefetch)
    OVS_EXCLUDED(mutex)
{
    dpdk_prpr_prefetch_stop(prefetch);
    free_cacheline(prefetch->views);
    prefetch->views = NULL;
    prefetch->n_views = 0;
}

/* Prepares to copy 'cnt' packets to the receive ring 'vring', whose 'tx_lock'
 * the caller holds.  Fills 'places' with addresses for the engine to prefetch.
 * If the packets will bypass the engine, pass NULL, and this function
 * prefetches their buffers itself.  Returns how many addresses it found. */
unsigned int
dpdk_prpr_prefetch(struct dpdk_prpr_prefetch *prefetch, int vring,
                   const void **places, unsigned int cnt)
{
    int qid = vring / 2;
    struct dpdk_prpr_view *view;
    unsigned int found = 0;
    uint16_t next, used;

    if (qid >= prefetch->n_views) {
        return 0;
    }

    view = &prefetch->views[qid];
    rte_spinlock_lock(&view->lock);
    if (view->open
        && !rte_vhost_get_vring_base(prefetch->vid, vring, &next, &used)) {
        found = places ? prpr_ring_places(&view->ring, next, places, cnt)
                       : prpr_ring_prefetch(&view->ring, next, cnt);
    }
    rte_spinlock_unlock(&view->lock);

    return found;
}
