// SPDX-License-Identifier: GPL-2.0-only
/* Which ACK may stand for the one before it. Run under KASAN. */

#include <kunit/test.h>
#include <linux/unaligned.h>
#include <net/ip6_checksum.h>
#include <net/tcp.h>
#include <net/zcio_acks.h>

#include "internal.h"

#define TCP_LEN		32
#define LONGEST		(ETH_HLEN + 40 + TCP_LEN)

struct ack {
	u8 bytes[LONGEST];
	unsigned int tcp;
	bool ipv6;
};

static void sum(struct ack *ack)
{
	struct tcphdr *tcp = (void *)ack->bytes + ack->tcp;
	struct ipv6hdr *ip6 = (void *)ack->bytes + ETH_HLEN;
	struct iphdr *ip4 = (void *)ip6;
	__wsum words;

	tcp->check = 0;
	words = csum_partial(tcp, TCP_LEN, 0);
	if (ack->ipv6) {
		tcp->check = tcp_v6_check(TCP_LEN, &ip6->saddr, &ip6->daddr, words);
	} else {
		tcp->check = tcp_v4_check(TCP_LEN, ip4->saddr, ip4->daddr, words);
		ip4->check = 0;
		ip4->check = ip_fast_csum(ip4, 5);
	}
}

static struct ack model(bool ipv6, u32 number)
{
	struct ack ack = { .tcp = ETH_HLEN + (ipv6 ? 40 : 20), .ipv6 = ipv6 };
	u8 *ip = ack.bytes + ETH_HLEN, *tcp = ack.bytes + ack.tcp;

	put_unaligned_be16(ipv6 ? ETH_P_IPV6 : ETH_P_IP, ip - 2);
	ip[0] = ipv6 ? 0x60 : 0x45;
	ip[ipv6 ? 5 : 3] = TCP_LEN + (ipv6 ? 0 : 20);
	ip[ipv6 ? 6 : 9] = IPPROTO_TCP;
	put_unaligned_be32(number, tcp + 8);
	tcp[12] = TCP_LEN << 2;
	tcp[13] = TCPHDR_ACK;
	sum(&ack);
	return ack;
}

static bool replaces(const struct ack *earlier, const struct ack *later, bool summed)
{
	return zcio_is_bare_ack(later->bytes, later->tcp + TCP_LEN) &&
	       zcio_ack_covers(earlier->bytes, later->bytes, summed);
}

/* The IPv4 id and DF, and TCP's ACK number, window and urgent pointer. And the sums. */
static bool may_differ(const struct ack *ack, int at, u8 bit)
{
	int ip = at - ETH_HLEN, tcp = at - ack->tcp;

	if (tcp >= 0)
		return (tcp >= 8 && tcp < 12) || (tcp >= 14 && tcp < 20);
	return !ack->ipv6 && (ip == 4 || ip == 5 || ip == 10 || ip == 11 ||
			      (ip == 6 && bit & 0xc0));
}

static void only_a_few_bits_may_differ(struct kunit *test)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		const struct ack earlier = model(ipv6, 0);

		for (int i = 0; i < (earlier.tcp + TCP_LEN) * 8; i++) {
			struct ack later = model(ipv6, 3000);
			int at = i / 8;
			u8 bit = BIT(i % 8);
			bool backwards = at == earlier.tcp + 8 && bit == 0x80;

			later.bytes[at] ^= bit;
			sum(&later);
			KUNIT_EXPECT_EQ_MSG(test, replaces(&earlier, &later, false),
					    may_differ(&later, at, bit) && !backwards,
					    "byte %d, bit %#x", at, bit);
		}
	}
}

static void a_duplicate_or_a_bad_sum_replaces_nothing(struct kunit *test)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		const struct ack earlier = model(ipv6, U32_MAX);
		struct ack later = model(ipv6, 1);

		KUNIT_EXPECT_TRUE(test, replaces(&earlier, &later, false));
		KUNIT_EXPECT_FALSE(test, replaces(&earlier, &earlier, false));
		later.bytes[later.tcp + 16] ^= 1;
		KUNIT_EXPECT_FALSE(test, replaces(&earlier, &later, false));
		KUNIT_EXPECT_TRUE(test, replaces(&earlier, &later, true));
		/* The IPv4 header's checksum, or an IPv6 address. */
		later.bytes[ETH_HLEN + 10] ^= 1;
		KUNIT_EXPECT_FALSE(test, replaces(&earlier, &later, true));
	}
}

static void nothing_is_read_past_a_cut_frame(struct kunit *test)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		const struct ack ack = model(ipv6, 0);

		for (unsigned int len = 1; len <= ack.tcp + TCP_LEN; len++) {
			u8 *cut = kunit_kmalloc(test, len, GFP_KERNEL);

			KUNIT_ASSERT_NOT_NULL(test, cut);
			memcpy(cut, ack.bytes, len);
			KUNIT_EXPECT_EQ(test, zcio_is_bare_ack(cut, len), len == ack.tcp + TCP_LEN);
		}
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_a_few_bits_may_differ),
	KUNIT_CASE(a_duplicate_or_a_bad_sum_replaces_nothing),
	KUNIT_CASE(nothing_is_read_past_a_cut_frame),
	{}
};

static struct kunit_suite suite = {
	.name = "zcio_acks",
	.test_cases = cases,
};

kunit_test_suite(suite);
