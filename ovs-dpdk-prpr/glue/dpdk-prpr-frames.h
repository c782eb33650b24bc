/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_FRAMES_H
#define DPDK_PRPR_FRAMES_H 1

/* Picking the rule channel's frames out of a burst.  These functions are
 * inline because they see every packet, in both directions. */

#include <rte_mbuf.h>

#include "packets.h"
#include "prpr/channel.h"

static inline bool
dpdk_prpr_is_ip(const struct rte_mbuf *pkt)
{
    const struct eth_header *eth = rte_pktmbuf_mtod(pkt, void *);

    return OVS_LIKELY(pkt->data_len >= sizeof *eth)
           && (OVS_LIKELY(eth->eth_type == htons(ETH_TYPE_IP))
               || eth->eth_type == htons(ETH_TYPE_IPV6));
}

/* Moves the rule frames in 'pkts' to 'frames', and returns how many. */
static inline int
dpdk_prpr_extract_frames(struct rte_mbuf **pkts, int cnt,
                         struct rte_mbuf **frames)
{
    int n_frames = 0;
    int i = 0;

    while (i < cnt && dpdk_prpr_is_ip(pkts[i])) {
        i++;
    }
    for (; i < cnt; i++) {
        struct rte_mbuf *pkt = pkts[i];

        if (prpr_frame_claimed(rte_pktmbuf_mtod(pkt, void *), pkt->data_len)) {
            frames[n_frames++] = pkt;
        } else {
            pkts[i - n_frames] = pkt;
        }
    }
    return n_frames;
}

#endif /* dpdk-prpr-frames.h */
