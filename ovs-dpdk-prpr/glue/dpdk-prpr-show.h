/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_SHOW_H
#define DPDK_PRPR_SHOW_H 1

/* The list of the ports that "prpr/show" prints. */

#include "dpdk-prpr-port.h"

void dpdk_prpr_show_add(struct dpdk_prpr *);
void dpdk_prpr_show_remove(struct dpdk_prpr *);

#endif /* dpdk-prpr-show.h */
