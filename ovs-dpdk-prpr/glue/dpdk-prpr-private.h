/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_PRIVATE_H
#define DPDK_PRPR_PRIVATE_H 1

#include <rte_mbuf.h>

#include "dpdk-prpr.h"
#include "openvswitch/list.h"
#include "openvswitch/token-bucket.h"
#include "ovs-atomic.h"
#include "ovs-thread.h"
#include "prpr/channel.h"
#include "prpr/engine.h"
#include "prpr/irq.h"
#include "util.h"

/* Lock order: the device's mutex, 'dpdk_prpr_mutex', a port's 'lock', then
 * one queue's 'tx_lock' or 'rx_lock'.  Those of dpdk-prpr-prefetch.c are
 * last. */

/* Counters beside the engine's. */
#define DPDK_PRPR_COUNTERS(X)                                                 \
    X(dropped_segments)         /* The ring was full, or the guest gone. */   \
    X(irq_sent)                                                               \
    X(irq_held)                 /* Did not go with the burst that asked. */   \
    X(irq_timeouts)             /* Of those, the ones that a timer sent. */   \
    X(rule_requests)                                                          \
    X(rule_refused)             /* Answered with an error. */                 \
    X(rule_malformed)                                                         \
    X(rule_rate_limited)                                                      \
    X(rule_unanswered)          /* The ACK did not fit in the ring. */        \
    X(rule_forged)              /* Rule frames on their way to the guest. */  \
    X(prefetches)               /* Places found in the guest's buffers. */

enum dpdk_prpr_counter {
    DPDK_PRPR_LAST_ENGINE_COUNTER = PRPR_N_COUNTERS - 1,
#define DPDK_PRPR_COUNTER(NAME) DPDK_PRPR_##NAME,
    DPDK_PRPR_COUNTERS(DPDK_PRPR_COUNTER)
#undef DPDK_PRPR_COUNTER
    DPDK_PRPR_N_COUNTERS
};

struct dpdk_prpr_options {
    enum prpr_mode mode;
    uint32_t max_segments;
    uint32_t timeout_us;
    uint32_t irq_interval_us;
    uint32_t max_timeout_us;
    uint32_t queue_budget;      /* In segments. */
    uint32_t port_budget;       /* In segments. */
};

/* One direction of a queue pair. */
struct dpdk_prpr_ring {
    PADDED_MEMBERS(CACHE_LINE_SIZE,
        /* These three are written under 'lock', and read without it. */
        atomic_llong deadline;  /* In us.  LLONG_MAX if nothing waits. */
        atomic_uint owner;      /* The thread that will meet 'deadline'. */
        atomic_bool stranded;   /* An interrupt is due, and could not go. */

        rte_spinlock_t *lock;   /* Guards the rest. */
        struct dpdk_prpr *port;
        int vring;              /* The vhost library's index. */
    );

    /* From dpdk_prpr_guest_notify() until we send the interrupt, the vhost
     * library sends none on this ring, even after the device restarts. */
    bool irq_owed;
    long long int irq_deadline; /* In us.  LLONG_MAX unless held. */
    struct prpr_irq irq;

    /* Only toward the guest, and only while the port's mode is not off. */
    struct prpr_engine *engine;
    int vid;                    /* The device of the call in progress. */
    unsigned int n_sent;        /* Packets that the engine has delivered. */

    uint64_t counters[DPDK_PRPR_N_COUNTERS];
};

struct dpdk_prpr_queue {
    OVS_ALIGNED_VAR(CACHE_LINE_SIZE) struct dpdk_prpr_ring to_guest;
    OVS_ALIGNED_VAR(CACHE_LINE_SIZE) struct dpdk_prpr_ring from_guest;
    rte_spinlock_t rx_lock;     /* 'from_guest.lock'. */
};

/* A port's views of its guest's receive rings.  All zeros means none. */
struct dpdk_prpr_prefetch {
    /* These three change only while no thread sends to the port. */
    struct dpdk_prpr_view *views;
    int n_views;
    int vid;

    /* Guarded by the mutex in dpdk-prpr-prefetch.c. */
    bool started;
    struct rte_vhost_memory *memory; /* NULL while the views are closed. */
    struct ovs_list list_node;
};

struct dpdk_prpr {
    PADDED_MEMBERS(CACHE_LINE_SIZE,
        struct netdev *netdev;
        const struct dpdk_prpr_ops *ops;
        struct dpdk_prpr_queue *queues;
        int n_queues;
        atomic_int vid;         /* -1 while no guest is attached. */
        atomic_bool enabled;    /* The mode is not off. */
        atomic_bool hello_due;
    );

    PADDED_MEMBERS(CACHE_LINE_SIZE,
        atomic_int32_t stream;  /* See prpr_irq_burst(). */
    );

    PADDED_MEMBERS(CACHE_LINE_SIZE,
        struct dpdk_prpr_prefetch prefetch;
    );

    /* A spinlock, because PMD threads take it to answer the guest.  It guards
     * the members below, and changes to 'queues' and to the engines. */
    rte_spinlock_t lock;
    struct dpdk_prpr_options options;
    struct prpr_channel channel;
    struct token_bucket requests;
    long long int next_hello;   /* In ms. */
    int hello_tries;
    uint64_t counters[DPDK_PRPR_N_COUNTERS]; /* With those of past queues. */

    /* Why the latest options were refused.  Main thread only. */
    char *error;

    struct ovs_list list_node;  /* In 'dpdk_prpr_ports'. */
};

extern struct ovs_mutex dpdk_prpr_mutex;
extern struct ovs_list dpdk_prpr_ports OVS_GUARDED_BY(dpdk_prpr_mutex);

static inline int
dpdk_prpr_vid(struct dpdk_prpr *port)
{
    int vid;

    atomic_read_relaxed(&port->vid, &vid);
    return vid;
}

/* dpdk-prpr.c.  These need the port's 'lock'. */
void dpdk_prpr_apply_rules(struct dpdk_prpr *);
uint32_t dpdk_prpr_queue_budget(const struct dpdk_prpr *);

/* dpdk-prpr-options.c. */
extern const struct dpdk_prpr_options dpdk_prpr_default_options;
char *dpdk_prpr_options_parse(const struct smap *, struct dpdk_prpr_options *)
    OVS_WARN_UNUSED_RESULT;
void dpdk_prpr_options_format(const struct dpdk_prpr_options *, struct smap *);
const char *dpdk_prpr_mode_name(enum prpr_mode);

/* dpdk-prpr-queue.c.  These need the ring's 'lock', but for the first. */
struct prpr_engine *dpdk_prpr_engine_create(struct dpdk_prpr_ring *,
                                            uint32_t budget);
void dpdk_prpr_ring_flush(struct dpdk_prpr_ring *, int vid);
bool dpdk_prpr_ring_inject(struct dpdk_prpr_ring *, int vid,
                           struct rte_mbuf *);

/* dpdk-prpr-irq.c.  All but the first three need the ring's 'lock'. */
void dpdk_prpr_irq_intercept(void);
bool dpdk_prpr_irq_intercepted(void);
bool dpdk_prpr_irq_streaming(struct dpdk_prpr *);
void dpdk_prpr_irq_burst(struct dpdk_prpr_ring *, int vid, bool wanted,
                         struct rte_mbuf **, int cnt);
void dpdk_prpr_irq_send(struct dpdk_prpr_ring *, int vid);
void dpdk_prpr_irq_restart(struct dpdk_prpr_ring *, int vid);

/* dpdk-prpr-prefetch.c. */
void dpdk_prpr_prefetch_start(struct dpdk_prpr_prefetch *, int vid);
void dpdk_prpr_prefetch_stop(struct dpdk_prpr_prefetch *);
void dpdk_prpr_prefetch_destroy(struct dpdk_prpr_prefetch *);
unsigned int dpdk_prpr_prefetch(struct dpdk_prpr_ring *, const void **places,
                                unsigned int cnt);

/* dpdk-prpr-channel.c. */
void dpdk_prpr_channel_init(struct dpdk_prpr *);
void dpdk_prpr_channel_greet(struct dpdk_prpr *);
void dpdk_prpr_channel_run(struct dpdk_prpr *, int vid);
int dpdk_prpr_channel_recv(struct dpdk_prpr *, int vid, struct rte_mbuf **,
                           int cnt);
int dpdk_prpr_channel_filter(struct rte_mbuf **, int cnt);

/* dpdk-prpr-show.c. */
void dpdk_prpr_show_init(void);

#endif /* dpdk-prpr-private.h */
