// SPDX-License-Identifier: BSD-3-Clause
#include "packet.h"

#include <string.h>

#include <rte_mbuf_ptype.h>

uint16_t read16(const uint8_t *place)
{
	return (uint16_t)(place[0] << 8 | place[1]);
}

uint32_t read32(const uint8_t *place)
{
	return (uint32_t)read16(place) << 16 | read16(place + 2);
}

void write16(uint8_t *place, uint32_t value)
{
	place[0] = (uint8_t)(value >> 8);
	place[1] = (uint8_t)value;
}

void write32(uint8_t *place, uint32_t value)
{
	write16(place, value >> 16);
	write16(place + 2, value);
}

uint16_t plain_sum(uint32_t sum, const uint8_t *data, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? data[i] : (uint32_t)data[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)sum;
}

uint16_t pseudo_sum(const uint8_t *ip, size_t tcp_length)
{
	const bool ipv6 = ip[0] >> 4 == 6;

	return plain_sum(6 + (uint32_t)tcp_length, ip + (ipv6 ? 8 : 12), ipv6 ? 32 : 8);
}

struct packet packet_first(bool ipv6)
{
	return (struct packet){
		.ipv6 = ipv6, .mac = 1, .host = 1, .ttl = 64, .id = 100,
		.fragment = DONT_FRAGMENT, .extension_type = 60, .protocol = 6, .port = 40000,
		.sequence = 1000000, .acknowledged = 7, .flags = ACK, .window = 500,
		.timestamp = 1, .length = 1000,
	};
}

uint32_t packet_tcp_type(bool ipv6)
{
	return RTE_PTYPE_L2_ETHER | (ipv6 ? RTE_PTYPE_L3_IPV6 : RTE_PTYPE_L3_IPV4) |
	       RTE_PTYPE_L4_TCP;
}

void packet_advance(struct packet *packet)
{
	packet->sequence += packet->length;
	packet->id++;
}

static uint8_t *write_ethernet(const struct packet *packet, uint8_t *at)
{
	static const uint8_t addresses[] = { 2, 0, 0, 0, 1, 2, 2, 0, 0, 0, 0, 0 };

	memcpy(at, addresses, sizeof(addresses));
	at[11] = packet->mac;
	at += sizeof(addresses);
	for (int tag = packet->tags; tag > 0; tag--, at += 4) {
		write16(at, tag > 1 ? 0x88a8 : 0x8100);
		write16(at + 2, tag > 1 ? 9 : packet->vlan);
	}
	write16(at, packet->ipv6 ? 0x86dd : 0x0800);
	return at + 2;
}

static uint8_t *write_ipv4(const struct packet *packet, uint8_t *ip, uint32_t tcp_length)
{
	const uint32_t size = packet->extension ? 24 : 20;

	memset(ip, 0, size);
	ip[0] = (uint8_t)(0x40 | size / 4);
	ip[1] = packet->tos;
	write16(ip + 2, size + tcp_length);
	write16(ip + 4, packet->id);
	write16(ip + 6, packet->fragment);
	ip[8] = packet->ttl;
	ip[9] = packet->protocol;
	write32(ip + 12, 0x0a000100U | packet->host);
	write32(ip + 16, 0x0a000002);
	if (packet->extension)
		ip[20] = 1;
	write16(ip + 10, (uint16_t)~plain_sum(0, ip, size) ^ (packet->bad_ip_checksum ? 0x10 : 0));
	return ip + size;
}

static uint8_t *write_ipv6(const struct packet *packet, uint8_t *ip, uint32_t tcp_length)
{
	const uint32_t size = packet->extension ? 48 : 40;

	memset(ip, 0, size);
	write32(ip, 6U << 28 | (uint32_t)packet->tos << 20 | packet->label);
	write16(ip + 4, size - 40 + tcp_length);
	ip[6] = packet->extension ? packet->extension_type : packet->protocol;
	ip[7] = packet->ttl;
	ip[8] = ip[24] = 0xfd;
	ip[23] = packet->host;
	ip[39] = 2;
	if (packet->extension) {
		ip[40] = packet->protocol;
		ip[47] = packet->extension;
	}
	return ip + size;
}

size_t packet_write(const struct packet *packet, uint8_t *frame)
{
	const uint32_t header = 20 + (packet->timestamp ? 12 : 0) + (packet->option ? 12 : 0);
	const uint32_t length = header + packet->length;
	uint8_t *ip = write_ethernet(packet, frame);
	uint8_t *tcp = (packet->ipv6 ? write_ipv6 : write_ipv4)(packet, ip, length);

	memset(tcp, 0, header);
	write16(tcp, packet->port);
	write16(tcp + 2, 443);
	write32(tcp + 4, packet->sequence);
	write32(tcp + 8, packet->acknowledged);
	tcp[12] = (uint8_t)(header / 4 << 4);
	tcp[13] = packet->flags;
	write16(tcp + 14, packet->window);
	if (packet->timestamp) {
		write32(tcp + 20, 0x0101080a);
		write32(tcp + 24, packet->timestamp);
	}
	if (packet->option)
		write32(tcp + header - 12, 0x0101000aU | (uint32_t)packet->option << 8);
	for (uint32_t i = 0; i < packet->length; i++)
		tcp[header + i] = (uint8_t)(((packet->sequence + i) * 2654435761U) >> 24);
	memset(tcp + length, 0xee, packet->padding);
	write16(tcp + 16, (uint16_t)~plain_sum(pseudo_sum(ip, length), tcp, length) ^
				  (packet->bad_tcp_checksum ? 0x10 : 0));
	return (size_t)(tcp - frame) + length + packet->padding;
}
