/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides when a ring's interrupt may wait.
 *
 * Only a bulk TCP stream in one direction, and the plain ACKs that answer it, are ever kept
 * waiting. A request is small, so it ends the wait, and the start of its reply does not wait
 * either. A stream also stops waiting for a while after its receiver reports loss or congestion.
 */
#ifndef PRPR_IRQ_H
#define PRPR_IRQ_H

#include <stdbool.h>
#include <stdint.h>

#include "prpr/engine.h"

enum prpr_direction { PRPR_TO_GUEST, PRPR_FROM_GUEST };

/* The state of one ring. Zero it, then set `interval_us` and `ring_size`. */
struct prpr_irq {
	uint32_t interval_us;
	uint32_t ring_size;
	uint32_t slots;	    /* Roughly, the descriptors used since the last interrupt. */
	uint32_t gaps_us;   /* A moving sum of the times between bursts, less our own delays. */
	int64_t fired_us;   /* The last interrupt. */
	int64_t touched_us; /* The last interrupt or burst. */
};

/*
 * Accounts for a burst that has crossed the ring, and returns the time by which the guest must be
 * interrupted. A time no later than @now_us means at once.
 *
 * @stream starts at 0 and is shared by all of a port's rings. While it is 0 and no interrupt is
 * wanted, bursts need not be reported. An update that is lost in a race does no harm.
 */
int64_t prpr_irq_burst(struct prpr_irq *irq, int32_t *stream, enum prpr_direction direction,
		       struct rte_mbuf *const *packets, unsigned int count, int64_t now_us);

/* Accounts for an interrupt. */
void prpr_irq_fired(struct prpr_irq *irq, int64_t now_us);

#endif
