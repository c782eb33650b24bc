/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds TCP frames. It shares no code with libprpr, so that it can judge it. */
#ifndef PACKET_H
#define PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FIN = 1, SYN = 2, RST = 4, PSH = 8, ACK = 16, URG = 32, ECE = 64, CWR = 128 };
enum { SACK = 5, MULTIPATH = 30 };
enum { DONT_FRAGMENT = 0x4000, MORE_FRAGMENTS = 0x2000, MAX_FRAME = 66000 };

struct packet {
	bool ipv6;
	uint8_t mac;	/* The last byte of the source MAC. */
	uint8_t tags;	/* How many VLAN tags. */
	uint16_t vlan;	/* The innermost. */
	uint8_t host;	/* The last byte of the source address. */
	uint8_t tos;
	uint8_t ttl;
	uint16_t id;
	uint16_t fragment;
	uint32_t label;
	/* IPv4: four bytes of options. IPv6: an extension header of type `extension_type`. */
	uint8_t extension;
	uint8_t extension_type;
	uint8_t protocol;
	uint16_t port;
	uint32_t sequence;
	uint32_t acknowledged;
	uint8_t flags;
	uint16_t window;
	uint32_t timestamp; /* 0 leaves the option out. */
	uint8_t option;	    /* The kind of a further option, of ten bytes. 0 leaves it out. */
	uint16_t length;
	uint16_t padding;
	bool bad_ip_checksum;
	bool bad_tcp_checksum;
	uint32_t type;	  /* The mbuf's packet_type. */
	uint64_t offload; /* Its ol_flags. */
};

/* The first segment of a bulk flow. */
struct packet packet_first(bool ipv6);

/* The packet_type that a NIC gives to a TCP segment that it has understood. */
uint32_t packet_tcp_type(bool ipv6);

/* Steps on to the flow's next segment. */
void packet_advance(struct packet *packet);

/* Returns the frame's size. */
size_t packet_write(const struct packet *packet, uint8_t *frame);

uint16_t read16(const uint8_t *place);
uint32_t read32(const uint8_t *place);
void write16(uint8_t *place, uint32_t value);
void write32(uint8_t *place, uint32_t value);

/* RFC 1071, one byte at a time. Returns a folded sum in host order. */
uint16_t plain_sum(uint32_t sum, const uint8_t *data, size_t length);
uint16_t pseudo_sum(const uint8_t *ip, size_t tcp_length);

#endif
