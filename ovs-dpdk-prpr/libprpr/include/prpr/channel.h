/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames in which a guest sets its rules. docs/rule-channel.md defines them. */
#ifndef PRPR_CHANNEL_H
#define PRPR_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "prpr/rules.h"

enum {
	PRPR_ETHERTYPE = 0x88b5,
	PRPR_VERSION = 1,
	PRPR_FRAME_BYTES = 60,
	PRPR_NONCE_BYTES = 8,
};

enum prpr_operation {
	PRPR_OP_GET = 1,
	PRPR_OP_SET,
	PRPR_OP_RESET,
	PRPR_OP_ACK,
	PRPR_OP_HELLO,
};

enum prpr_status {
	PRPR_STATUS_OK,
	PRPR_STATUS_BAD_VERSION,
	PRPR_STATUS_BAD_OPERATION,
	PRPR_STATUS_BAD_VALUE,
};

enum prpr_state {
	PRPR_STATE_GUEST_RULES = 1 << 0, /* A SET is in force. */
	PRPR_STATE_IPV4 = 1 << 1,	 /* The driver accepts merged packets of this family. */
	PRPR_STATE_IPV6 = 1 << 2,
};

struct prpr_message {
	uint8_t version;
	uint8_t operation;
	uint8_t status;
	uint8_t nonce[PRPR_NONCE_BYTES];
	struct prpr_rules rules;
	/* Only the host sets these. */
	uint8_t mode;
	uint8_t state;
	uint16_t segments_cap;
	uint32_t timeout_cap_us;
};

/* The host's end of one port's channel. */
struct prpr_channel {
	struct prpr_policy policy;
	uint8_t families; /* PRPR_STATE_IPV4 and PRPR_STATE_IPV6. */
	bool guest_rules;
	struct prpr_rules request; /* Valid if guest_rules. */
};

/*
 * Returns whether a frame could be mistaken for a rule frame: it has the channel's EtherType and
 * magic number, behind any number of VLAN tags and to any address. Such a frame must never cross
 * the switch.
 */
bool prpr_frame_claimed(const uint8_t *frame, size_t length);

/* Returns false if the frame is short, tagged, wrongly addressed or not the channel's. */
bool prpr_frame_decode(const uint8_t *frame, size_t length, struct prpr_message *message);

/* Writes a frame with the host's source address. */
void prpr_frame_encode(const struct prpr_message *message, uint8_t frame[PRPR_FRAME_BYTES]);

/* Returns the rules in force. */
struct prpr_rules prpr_channel_rules(const struct prpr_channel *channel);

/* Carries out a guest's request, or refuses it and changes nothing. Returns the ACK. */
struct prpr_message prpr_channel_answer(struct prpr_channel *channel,
					const struct prpr_message *request);

struct prpr_message prpr_channel_hello(const struct prpr_channel *channel);

#endif
