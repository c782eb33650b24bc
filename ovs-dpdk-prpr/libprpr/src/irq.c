// SPDX-License-Identifier: BSD-3-Clause
#include "prpr/irq.h"

#include "parse.h"

enum {
	/* A packet counts as bulk from this many payload bytes, with PSH and without it. */
	BULK_PUSHED = 8192,
	BULK_UNPUSHED = 512,
	/* A stream is established after this many bytes, which is past TCP's first few windows. */
	STREAM_BYTES = 256 * 1024,
	/* Each TLS record can leave a small packet behind, but a few in a row end the stream. */
	SMALL_PENALTY = 4096,
	STREAM_MAX = STREAM_BYTES + 4 * SMALL_PENALTY,
	/* After a request, this much of a busy server's replies goes by before anything waits. */
	REQUEST_PENALTY = 64 * 1024,
	/*
	 * Each unrelated packet takes this much off the stream. Otherwise a stream that has ended
	 * would stay on record, and every later burst would have to be parsed.
	 */
	FADE_BYTES = 64,

	SLOT_BYTES = 1536,  /* The smallest receive buffer that Linux posts. */
	RING_SHARE = 4,	    /* Interrupt when a quarter of the ring awaits the guest. */
	QUIET_GAPS = 4,	    /* A ring that is silent for this many usual gaps may be stalled. */
	GAP_SMOOTHING = 8,
};

enum traffic { URGENT, OPEN_OR_CLOSE, SMALL_DATA, BULK_DATA, PLAIN_ACK, CONGESTION };

/* Classifies an ACK with no data by its TCP options. */
static enum traffic classify_options(const uint8_t *options, uint32_t size)
{
	if (!size || (size == TIMESTAMP_BYTES && get32(options) == TIMESTAMP_START))
		return PLAIN_ACK;
	for (uint32_t at = 0; at + 1 < size && options[at] != OPTION_END;) {
		if (options[at] == OPTION_SACK)
			return CONGESTION;
		at += options[at] == OPTION_NO_OP ? 1U : RTE_MAX(options[at + 1], 2U);
	}
	return URGENT;
}

static enum traffic classify(const struct rte_mbuf *mbuf)
{
	struct prpr_segment segment;
	uint32_t options;

	/* PSH and FIN are ignored here: a large message's end waits no longer than its middle. */
	if (mbuf->ol_flags & RTE_MBUF_F_TX_TCP_SEG && mbuf->pkt_len >= BULK_PUSHED)
		return BULK_DATA;
	if (mbuf->nb_segs > 1)
		return SMALL_DATA;
	if (prpr_parse(mbuf, &segment) != PRPR_TCP)
		return URGENT;
	if (segment.flags & (FLAG_SYN | FLAG_FIN | FLAG_RST))
		return OPEN_OR_CLOSE;
	if (segment.flags & FLAG_ECE && !segment.length)
		return CONGESTION;
	if ((segment.flags & ~FLAG_PSH) != FLAG_ACK)
		return URGENT;
	if (segment.length >= (segment.flags & FLAG_PSH ? BULK_PUSHED : BULK_UNPUSHED))
		return BULK_DATA;
	if (segment.length)
		return SMALL_DATA;

	options = segment.at.l4 + TCP_BYTES;
	return classify_options(segment.frame + options, segment.at.payload - options);
}

static int32_t faded(int32_t along)
{
	return along > 0 ? RTE_MAX(along - FADE_BYTES, 0) : RTE_MIN(along + FADE_BYTES, 0);
}

/*
 * Updates the stream for one packet, and returns whether that packet's interrupt may wait.
 *
 * @along counts the stream's bytes. It is positive if the stream runs in the packet's direction,
 * and negative otherwise. @busy is false after a silence, when the guest's next reply may have to
 * start slowly.
 */
static bool may_wait(const struct rte_mbuf *mbuf, enum prpr_direction direction, bool busy,
		     int32_t *along)
{
	switch (classify(mbuf)) {
	case BULK_DATA:
		*along = RTE_MAX(*along, 0) + (int32_t)mbuf->pkt_len;
		*along = RTE_MIN(*along, STREAM_MAX);
		return *along >= STREAM_BYTES;
	case SMALL_DATA:
		if (direction == PRPR_TO_GUEST && *along < 0 && busy) {
			*along = RTE_MIN(RTE_MAX(*along, -STREAM_BYTES) + REQUEST_PENALTY, 0);
			return false;
		}
		*along = RTE_MAX(*along - SMALL_PENALTY, 0);
		/* From the guest, the packet has left already, and only its completion waits. */
		return direction == PRPR_FROM_GUEST && *along >= STREAM_BYTES;
	case PLAIN_ACK:
		if (*along > 0)
			*along = faded(*along);
		return *along <= -STREAM_BYTES;
	case CONGESTION:
		/* The sender's window shrinks, and then every wait for an ACK stalls it. */
		*along = RTE_MAX(faded(*along), 0);
		return false;
	case OPEN_OR_CLOSE:
		/*
		 * End the stream, so that the ACK that completes a handshake is not held as part of
		 * it.
		 */
		*along = 0;
		return false;
	case URGENT:
	default:
		*along = faded(*along);
		return false;
	}
}

int64_t prpr_irq_burst(struct prpr_irq *irq, int32_t *stream, enum prpr_direction direction,
		       struct rte_mbuf *const *packets, unsigned int count, int64_t now_us)
{
	const int32_t sign = direction == PRPR_TO_GUEST ? 1 : -1;
	const uint32_t gap_us = (uint32_t)RTE_MIN(now_us - irq->touched_us, irq->interval_us);
	int32_t along = *stream * sign;
	bool wait = true;

	for (unsigned int i = 0; i < count; i++) {
		wait &= may_wait(packets[i], direction, gap_us < irq->interval_us, &along);
		irq->slots += packets[i]->pkt_len / SLOT_BYTES + 1;
	}
	irq->slots = RTE_MIN(irq->slots, irq->ring_size);
	*stream = along * sign;
	irq->gaps_us += gap_us - irq->gaps_us / GAP_SMOOTHING;
	irq->touched_us = now_us;

	if (!wait || irq->slots >= irq->ring_size / RING_SHARE)
		return now_us;
	return RTE_MIN(irq->fired_us + irq->interval_us,
		       now_us + irq->gaps_us * QUIET_GAPS / GAP_SMOOTHING);
}

void prpr_irq_fired(struct prpr_irq *irq, int64_t now_us)
{
	irq->slots = 0;
	irq->fired_us = now_us;
	irq->touched_us = now_us;
}
