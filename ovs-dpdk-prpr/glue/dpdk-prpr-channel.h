/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_CHANNEL_H
#define DPDK_PRPR_CHANNEL_H 1

/* The host's end of the rule channel, over which a guest sets its rules. */

#include "dpdk-prpr-port.h"

void dpdk_prpr_channel_init(struct dpdk_prpr *);
void dpdk_prpr_channel_apply_rules(struct dpdk_prpr *port)
    OVS_REQUIRES(port->lock);
void dpdk_prpr_channel_greet(struct dpdk_prpr *port)
    OVS_REQUIRES(port->lock);
void dpdk_prpr_channel_run(struct dpdk_prpr *port, int vid)
    OVS_EXCLUDED(port->lock);
int dpdk_prpr_channel_recv(struct dpdk_prpr *port, int vid,
                           struct rte_mbuf **, int cnt)
    OVS_EXCLUDED(port->lock);

#endif /* dpdk-prpr-channel.h */
