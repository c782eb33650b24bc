/* SPDX-License-Identifier: BSD-3-Clause */
/* Header fields by offset, and access to them at any alignment. */
#ifndef PRPR_WIRE_H
#define PRPR_WIRE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_byteorder.h>

#define PRPR_INLINE static inline __attribute__((always_inline))

enum {
	ETH_TYPE = 12,
	ETH_BYTES = 14,
	VLAN_BYTES = 4,

	TYPE_IPV4 = 0x0800,
	TYPE_IPV6 = 0x86dd,
	TYPE_VLAN = 0x8100,
	TYPE_QINQ = 0x88a8,

	IP4_LENGTH = 2,
	IP4_ID = 4,
	IP4_FRAGMENT = 6,
	IP4_TTL = 8,
	IP4_PROTOCOL = 9,
	IP4_CHECKSUM = 10,
	IP4_ADDRESSES = 12,
	IP4_BYTES = 20,
	IP4_NO_OPTIONS = 0x45,
	IP4_DF = 0x4000,

	IP6_LENGTH = 4,
	IP6_NEXT = 6,
	IP6_ADDRESSES = 8,
	IP6_BYTES = 40,

	PROTO_HOP_BY_HOP = 0,
	PROTO_TCP = 6,
	PROTO_ROUTING = 43,
	PROTO_FRAGMENT = 44,
	PROTO_AH = 51,
	PROTO_DESTINATION = 60,

	TCP_SEQUENCE = 4,
	TCP_ACKNOWLEDGED = 8,
	TCP_DATA_OFFSET = 12,
	TCP_FLAG_BITS = 13,
	TCP_CHECKSUM = 16,
	TCP_URGENT = 18,
	TCP_BYTES = 20,
	TIMESTAMP_BYTES = 12,
	TIMESTAMP_START = 0x0101080a, /* Two no-ops, the kind and the length. */
	OPTION_END = 0,
	OPTION_NO_OP = 1,
	OPTION_SACK = 5,

	FLAG_FIN = 0x01,
	FLAG_SYN = 0x02,
	FLAG_RST = 0x04,
	FLAG_PSH = 0x08,
	FLAG_ACK = 0x10,
	FLAG_URG = 0x20,
	FLAG_ECE = 0x40,
	FLAG_CWR = 0x80,
};

/* loadN() and storeN() keep the wire's byte order. getN() and putN() convert to the host's. */
#define PRPR_ACCESSORS(bits)                                              \
	PRPR_INLINE uint##bits##_t load##bits(const uint8_t *place)       \
	{                                                                 \
		uint##bits##_t value;                                     \
		memcpy(&value, place, sizeof(value));                     \
		return value;                                             \
	}                                                                 \
	PRPR_INLINE void store##bits(uint8_t *place, uint##bits##_t value) \
	{                                                                 \
		memcpy(place, &value, sizeof(value));                     \
	}                                                                 \
	PRPR_INLINE uint##bits##_t get##bits(const uint8_t *place)        \
	{                                                                 \
		return rte_be_to_cpu_##bits(load##bits(place));           \
	}                                                                 \
	PRPR_INLINE void put##bits(uint8_t *place, uint##bits##_t value)  \
	{                                                                 \
		store##bits(place, rte_cpu_to_be_##bits(value));          \
	}

PRPR_ACCESSORS(16)
PRPR_ACCESSORS(32)
PRPR_ACCESSORS(64)

PRPR_INLINE bool is_vlan(uint16_t type)
{
	return type == TYPE_VLAN || type == TYPE_QINQ;
}

#endif
