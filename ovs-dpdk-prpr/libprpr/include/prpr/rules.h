/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of one port: what the host allows, what the guest asks, and what results. */
#ifndef PRPR_RULES_H
#define PRPR_RULES_H

#include <stdbool.h>
#include <stdint.h>

enum {
	PRPR_MAX_SEGMENTS = 256,
	PRPR_MAX_TIMEOUT_US = 50000,

	PRPR_DEFAULT_SEGMENTS = 64,
	PRPR_DEFAULT_TIMEOUT_US = 200,
	PRPR_DEFAULT_IRQ_INTERVAL_US = 4000,
	PRPR_DEFAULT_MAX_TIMEOUT_US = 10000,
};

/* A guest sets a rule to all ones to ask for the port's own value. */
#define PRPR_UNSET_MERGE UINT8_MAX
#define PRPR_UNSET_SEGMENTS UINT16_MAX
#define PRPR_UNSET_US UINT32_MAX

enum prpr_mode {
	PRPR_MODE_OFF,
	PRPR_MODE_GUEST, /* Nothing is held until the guest asks. */
	PRPR_MODE_ON,	 /* The port's rules hold until the guest sets its own. */
};

struct prpr_rules {
	uint8_t merge;		  /* 0 or 1. */
	uint16_t max_segments;	  /* Per merged packet, 1 or more. */
	uint32_t timeout_us;	  /* Counts from a flow's first segment. 0 merges within a burst. */
	uint32_t irq_interval_us; /* 0 never holds an interrupt. */
};

/* What the host's operator has set for the port. */
struct prpr_policy {
	enum prpr_mode mode;
	uint16_t max_segments;
	uint32_t timeout_us;
	uint32_t irq_interval_us;
	uint32_t max_timeout_us; /* Caps both times, whoever set them. */
};

/* Whether a guest may ask for this. Values that are only too large are valid, and get capped. */
bool prpr_request_valid(const struct prpr_rules *request);

/* Returns the rules in force. @request is valid, or NULL if the guest has set none. */
struct prpr_rules prpr_rules_grant(const struct prpr_policy *policy,
				   const struct prpr_rules *request);

#endif
