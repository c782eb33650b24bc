/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_RING_H
#define DPDK_PRPR_RING_H 1

/* The state of one virtio ring, which is one direction of a queue pair. */

#include "dpdk-prpr-lock.h"

#include "dpdk-prpr-counters.h"
#include "ovs-atomic.h"
#include "prpr/irq.h"
#include "util.h"

struct dpdk_prpr_ring {
    PADDED_MEMBERS(CACHE_LINE_SIZE,
        /* These three are written under 'lock', and read without it. */
        atomic_llong deadline;  /* In us.  LLONG_MAX if nothing waits. */
        atomic_uint owner;      /* The thread that will meet 'deadline'. */
        atomic_bool stranded;   /* An interrupt is due, but sending failed. */

        /* These three never change.  Toward the guest, 'lock' is the queue's
         * 'tx_lock' in netdev-dpdk. */
        rte_spinlock_t *lock;
        struct dpdk_prpr *port;
        int vring;              /* The vhost library's index. */
    );

    /* From dpdk_prpr_guest_notify() until we send the interrupt, the vhost
     * library sends none on this ring, even after the device restarts. */
    bool irq_owed OVS_GUARDED;
    long long int irq_deadline OVS_GUARDED; /* In us, or LLONG_MAX. */
    struct prpr_irq irq OVS_GUARDED;

    /* 'engine' is NULL on a ring from the guest, and while PRPR is off.  The
     * other two carry an argument to its sink, and a result back. */
    struct prpr_engine *engine OVS_GUARDED;
    int vid OVS_GUARDED;             /* The vhost device to deliver to. */
    unsigned int n_sent OVS_GUARDED; /* Packets delivered or dropped. */

    uint64_t counters[DPDK_PRPR_N_COUNTERS] OVS_GUARDED;
};

#endif /* dpdk-prpr-ring.h */
