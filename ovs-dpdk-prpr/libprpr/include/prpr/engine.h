/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reassembly engine: Ethernet frames in, the same frames or merged TCP packets out.
 *
 * An engine serves one queue. It takes no lock and reads no clock: times are arguments, in
 * microseconds, and must not run backwards. It owns an mbuf from prpr_push() until it hands it to
 * the sink, and never frees one.
 *
 * A segment is summed before it merges, unless its flags ask for the checksum to be filled in, or
 * call it good while packet_type names TCP over the segment's IP version, in no tunnel.
 *
 * A merged packet is a chain. The first mbuf holds the Ethernet and IP headers, and each of the
 * others one segment. It has RTE_MBUF_F_TX_TCP_SEG, tso_segsz, a valid IPv4 header checksum, and
 * the pseudo-header's sum, length included, in the TCP checksum field. All else leaves unchanged.
 */
#ifndef PRPR_ENGINE_H
#define PRPR_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "prpr/rules.h"

struct prpr_engine;
struct rte_mbuf;

#define PRPR_NEVER INT64_MAX

enum {
	PRPR_BURST = 32,	 /* The most packets in one call to the sink. */
	PRPR_HEADER_ROOM = 256,	 /* The most bytes in a header mbuf. */
	PRPR_MIN_BUDGET = 8,
	PRPR_MAX_BUDGET = 65536,
	PRPR_BUDGET_PER_FLOW = 4, /* The table has one flow for this many segments of budget. */
	PRPR_PLACE_BYTES = 1472,  /* The most that is prefetched from one place. */
};

/* Each flush_ counter counts flows that were released for that reason. */
#define PRPR_COUNTERS(X)                                                            \
	X(merged_segments)   /* Segments that left inside merged packets. */        \
	X(merged_packets)                                                           \
	X(reordered_segments) /* Joined a run that had arrived before its turn. */  \
	X(software_checksums) /* Segments that had to be summed. */                 \
	X(bad_checksums)                                                            \
	X(no_header_mbuf)    /* Runs that left as segments for want of an mbuf. */  \
	X(flush_push)	     /* PSH or FIN. */                                      \
	X(flush_short)	     /* A segment below the segment size. */                \
	X(flush_full)	     /* No room for another segment. */                     \
	X(flush_timeout)                                                            \
	X(flush_mismatch)    /* Headers, IPv4 id or size did not continue. */       \
	X(flush_unmergeable) /* A packet of the flow that can never merge. */       \
	X(flush_sequence)    /* An overlap, or too many holes. */                   \
	X(flush_budget)                                                             \
	X(flush_forced)	     /* prpr_flush() or new rules. */                    \
	X(flood_segments)    /* Not held, in a flood of flows that do not merge. */

enum prpr_counter {
#define PRPR_COUNTER(name) PRPR_##name,
	PRPR_COUNTERS(PRPR_COUNTER)
#undef PRPR_COUNTER
	PRPR_N_COUNTERS
};

/* Neither function may call into the engine. */
struct prpr_sink {
	/* Takes over @count packets, in order. */
	void (*deliver)(void *context, struct rte_mbuf **packets, unsigned int count);
	/* Returns an empty mbuf with PRPR_HEADER_ROOM bytes of tailroom, or NULL. */
	struct rte_mbuf *(*allocate)(void *context);
	void *context;
};

/*
 * Returns an engine that holds at most @budget segments, and merges nothing until it has rules.
 * Returns NULL if the budget is out of range or there is no memory.
 */
struct prpr_engine *prpr_create(uint32_t budget, const struct prpr_sink *sink);

/* Flushes, then frees. Accepts NULL. */
void prpr_destroy(struct prpr_engine *engine);

/* Returns how many bytes prpr_create() allocates. */
size_t prpr_footprint(uint32_t budget);

/* Flushes, then merges by @rules, in the families that the receiver accepts. */
void prpr_set_rules(struct prpr_engine *engine, const struct prpr_rules *rules, bool ipv4,
		    bool ipv6);

/*
 * Returns false if prpr_push() would only hand these packets on, and none of them is a rule frame.
 * The caller may then send them itself, without filtering them or reading its clock.
 */
bool prpr_wants(const struct prpr_engine *engine, struct rte_mbuf *const *packets,
		unsigned int count);

/* Takes over @count packets, and delivers all that need not wait beyond @now_us. */
void prpr_push(struct prpr_engine *engine, struct rte_mbuf *const *packets, unsigned int count,
	       int64_t now_us);

/*
 * Works like prpr_push(), and also prefetches one of @places for each segment that it checks. A
 * place is an address in the receiver's buffers to which the sink will soon copy, so the wait for
 * that memory overlaps the checking. Places are never dereferenced, and need not stay mapped.
 */
void prpr_push_prefetching(struct prpr_engine *engine, struct rte_mbuf *const *packets,
			   unsigned int count, int64_t now_us, const void *const *places,
			   unsigned int n_places);

/* Delivers the flows whose timeout has passed. */
void prpr_expire(struct prpr_engine *engine, int64_t now_us);

/* Delivers everything. */
void prpr_flush(struct prpr_engine *engine);

/* Returns when prpr_expire() next has work, or PRPR_NEVER. */
int64_t prpr_deadline(const struct prpr_engine *engine);

/* Returns how many segments are held. */
uint32_t prpr_held(const struct prpr_engine *engine);

/* Returns PRPR_N_COUNTERS values. */
const uint64_t *prpr_counters(const struct prpr_engine *engine);

#endif
