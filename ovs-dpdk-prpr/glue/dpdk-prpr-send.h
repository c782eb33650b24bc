/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_SEND_H
#define DPDK_PRPR_SEND_H 1

/* Sending to the guest.  dpdk-prpr.h declares dpdk_prpr_send(). */

#include "dpdk-prpr-ring.h"

struct prpr_engine *dpdk_prpr_engine_create(struct dpdk_prpr_ring *,
                                            uint32_t budget);

#endif /* dpdk-prpr-send.h */
