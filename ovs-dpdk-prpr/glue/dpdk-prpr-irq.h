/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_IRQ_H
#define DPDK_PRPR_IRQ_H 1

/* Holding back a guest's interrupts. */

#include "dpdk-prpr-ring.h"

void dpdk_prpr_irq_intercept(void);
bool dpdk_prpr_irq_intercepted(void);
bool dpdk_prpr_irq_streaming(struct dpdk_prpr *);
void dpdk_prpr_irq_burst(struct dpdk_prpr_ring *ring, int vid, bool wanted,
                         struct rte_mbuf **, int cnt)
    OVS_REQUIRES(ring->lock);
void dpdk_prpr_irq_send(struct dpdk_prpr_ring *ring, int vid)
    OVS_REQUIRES(ring->lock);
void dpdk_prpr_irq_restart(struct dpdk_prpr_ring *ring, int vid)
    OVS_REQUIRES(ring->lock);

#endif /* dpdk-prpr-irq.h */
