/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_COUNTERS_H
#define DPDK_PRPR_COUNTERS_H 1

/* The counters that the glue keeps.  They are numbered after the engine's, so
 * that one array holds both. */

#include "prpr/engine.h"

#define DPDK_PRPR_COUNTERS(X)                                                 \
    X(dropped_segments)         /* The ring was full, or the guest gone. */   \
    X(irq_sent)                                                               \
    X(irq_held)                 /* Interrupts that were made to wait. */      \
    X(irq_timeouts)             /* Held interrupts that a timer sent. */      \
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

#endif /* dpdk-prpr-counters.h */
