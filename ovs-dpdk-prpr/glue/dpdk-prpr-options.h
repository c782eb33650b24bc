/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_OPTIONS_H
#define DPDK_PRPR_OPTIONS_H 1

/* The "prpr" keys of an Interface's options column. */

#include <stdint.h>

#include "compiler.h"
#include "prpr/rules.h"

struct smap;

struct dpdk_prpr_options {
    enum prpr_mode mode;
    uint32_t max_segments;
    uint32_t timeout_us;
    uint32_t irq_interval_us;
    uint32_t max_timeout_us;
    uint32_t queue_budget;      /* In segments. */
    uint32_t port_budget;       /* In segments. */
};

extern const struct dpdk_prpr_options dpdk_prpr_default_options;
char *dpdk_prpr_options_parse(const struct smap *, struct dpdk_prpr_options *)
    OVS_WARN_UNUSED_RESULT;
void dpdk_prpr_options_format(const struct dpdk_prpr_options *, struct smap *);
const char *dpdk_prpr_mode_name(enum prpr_mode);
uint32_t dpdk_prpr_queue_budget(const struct dpdk_prpr_options *,
                                int n_queues);

#endif /* dpdk-prpr-options.h */
