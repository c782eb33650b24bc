/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine with an injected clock, and a judge of all that it delivers.
 *
 * The judge cuts each merged packet back into segments, as a guest's GSO would, and requires the
 * very frames that went in. It requires all else to come out untouched, nothing to come out twice
 * or late, and the budget to be kept. Each frame has an allocation of its exact size, so that
 * AddressSanitizer sees any access past it.
 */
#ifndef RIG_H
#define RIG_H

#include <inttypes.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_mbuf_core.h>
#include <rte_mbuf_ptype.h>

#include "check.h"
#include "packet.h"
#include "prpr/engine.h"

enum { RIG_MAX_INPUTS = 8192 };

struct rig {
	struct prpr_engine *engine;
	struct prpr_rules rules;
	uint32_t budget;
	int64_t now_us;
	bool out_of_mbufs;

	/* Inputs are numbered from 0. */
	unsigned int n_inputs;
	unsigned int n_delivered;
	unsigned int order[RIG_MAX_INPUTS];
	/* The output since the last EXPECT: "0+1 2" is a merged packet, then a lone one. */
	char log[RIG_MAX_INPUTS * 5];
	size_t log_length;

	struct rte_mbuf *burst[PRPR_BURST];
	unsigned int burst_size;
};

extern struct rig rig;

enum { RIG_TIMEOUT_US = 100, RIG_BUDGET = 512 };

/* Ends any earlier engine. */
void rig_start(uint32_t budget, uint16_t max_segments, uint32_t timeout_us);
/* Flushes, and requires that every input has come out. */
void rig_stop(void);

/* These add to a burst, which goes to the engine when it is full or at rig_push(). */
struct rte_mbuf *rig_add_frame(const uint8_t *frame, size_t size, uint64_t offload);
struct rte_mbuf *rig_add(const struct packet *packet);
void rig_push(void);

void rig_wait(int64_t us);

#define COUNTER(name) (prpr_counters(rig.engine)[PRPR_##name])
#define EXPECT(output) rig_expect(output, __FILE__, __LINE__)
void rig_expect(const char *output, const char *file, int line);

#endif
