// SPDX-License-Identifier: BSD-3-Clause
/* The merge rules, for segments that arrive in order. */
#include "flows.h"

/* Two segments, a change that lasts, and two more. */
#define AFTER(setup, change, early, late) \
	do {                              \
		struct packet p = start(); \
                                          \
		setup;                    \
		send_next(&p, 2);         \
		change;                   \
		send_next(&p, 2);         \
		EXPECT(early);            \
		EXPECT_AT_TIMEOUT(late);  \
	} while (0)
#define STARTS_ANEW(setup, change) AFTER(setup, change, "0+1", "2+3")
#define IS_ANOTHER_FLOW(setup, change) AFTER(setup, change, "", "0+1 2+3")
#define MERGES(setup) AFTER(setup, (void)0, "", "0+1+2+3")
#define NEVER_MERGES(change) AFTER((void)0, change, "0+1 2 3", "")

CASE(consecutive_segments_merge)
{
	MERGES((void)0);
	EQUAL(COUNTER(merged_packets), 1);
	EQUAL(COUNTER(merged_segments), 4);
	MERGES(p.timestamp = 0);
	MERGES(p.length = 8);
	MERGES(p.length = 8947);
	MERGES(p.flags |= ECE);
	MERGES(p.tos = 3);
}

CASE(vlan_and_qinq_merge)
{
	MERGES(p.tags = 1);
	MERGES(p.tags = 2);
	AFTER(p.tags = 3, (void)0, "0 1 2 3", "");
}

CASE(sequence_numbers_and_ids_wrap)
{
	MERGES(p.sequence = UINT32_MAX - 1500);
	MERGES(p.id = UINT16_MAX - 1);
}

CASE(padding_is_not_payload)
{
	MERGES((p.length = 8, p.padding = 5));
}

CASE(flows_are_kept_apart)
{
	IS_ANOTHER_FLOW((void)0, p.mac++);
	IS_ANOTHER_FLOW((void)0, p.host++);
	IS_ANOTHER_FLOW((void)0, p.port++);
	IS_ANOTHER_FLOW((void)0, p.tags++);
	IS_ANOTHER_FLOW((void)0, p.ipv6 = !p.ipv6);
	IS_ANOTHER_FLOW(p.tags = 1, p.vlan++);
	IS_ANOTHER_FLOW(p.tags = 2, p.vlan++);
	IS_ANOTHER_FLOW(p.ipv6 = true, p.label++);
}

CASE(a_changed_tcp_header_starts_anew)
{
	STARTS_ANEW((void)0, p.acknowledged++);
	EQUAL(COUNTER(flush_mismatch), 1);
	STARTS_ANEW((void)0, p.window++);
	STARTS_ANEW((void)0, p.flags |= ECE);
	STARTS_ANEW((void)0, p.timestamp++);
	STARTS_ANEW((void)0, p.timestamp = 0);
}

CASE(a_changed_ip_header_starts_anew)
{
	STARTS_ANEW((void)0, p.ttl--);
	STARTS_ANEW((void)0, p.tos = 0x20);
	STARTS_ANEW(p.tos = 2, p.tos = 3);
	STARTS_ANEW(p.ipv6 = false, p.fragment = 0);
}

CASE(ipv6_extension_headers_must_be_equal)
{
	MERGES((p.ipv6 = true, p.extension = 1));
	MERGES((p.ipv6 = true, p.extension = 1, p.extension_type = 0));
	STARTS_ANEW(p.ipv6 = true, p.extension = 1);
	STARTS_ANEW((p.ipv6 = true, p.extension = 1), p.extension = 2);
}

/* Returns how many one-bit changes to the third segment's headers let it merge. */
static int harmless_bits(const struct packet *first)
{
	static uint8_t frame[MAX_FRAME];
	const struct packet third = nth(*first, 2);
	const size_t size = packet_write(&third, frame);
	int harmless = 0;

	for (size_t bit = 0; bit < (size - third.length) * 8; bit++) {
		rig_start(RIG_BUDGET, PRPR_DEFAULT_SEGMENTS, RIG_TIMEOUT_US);
		send_in_order(first, "01");
		frame[bit / 8] ^= 1U << bit % 8;
		rig_add_frame(frame, size, RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_CKSUM);
		frame[bit / 8] ^= 1U << bit % 8;
		rig_push();
		rig_wait(RIG_TIMEOUT_US);
		harmless += COUNTER(merged_segments) == 3;
	}
	return harmless;
}

CASE(every_header_bit_is_compared)
{
	struct packet p = packet_first(case_ipv6);
	const int checksum_bits = case_ipv6 ? 16 : 32;

	for (p.tags = 0; p.tags <= 2; p.tags++) {
		for (p.timestamp = 0; p.timestamp <= 1; p.timestamp++) {
			/* An IP length of 64, which no one bit turns into a shorter segment. */
			p.length = (case_ipv6 ? 44 : 24) - (p.timestamp ? 12 : 0);
			/* PSH and FIN are the other two. */
			EQUAL(harmless_bits(&p), checksum_bits + 2);
		}
	}
}

static void send_ids(uint16_t fragment, const char *ids)
{
	struct packet p = start();

	p.ipv6 = false;
	p.fragment = fragment;
	for (; *ids; ids++) {
		p.id = (uint16_t)*ids;
		send_next(&p, 1);
	}
}

CASE(ipv4_id_counts_up_or_is_fixed_with_df)
{
	send_ids(0, "123");
	EXPECT_AT_TIMEOUT("0+1+2");
	send_ids(DONT_FRAGMENT, "111");
	EXPECT_AT_TIMEOUT("0+1+2");
	send_ids(0, "111");
	EXPECT_AT_TIMEOUT("0 1 2");
	send_ids(DONT_FRAGMENT, "122");
	EXPECT_AT_TIMEOUT("0+1 2");
	send_ids(DONT_FRAGMENT, "112");
	EXPECT_AT_TIMEOUT("0+1 2");
	send_ids(DONT_FRAGMENT, "135");
	EXPECT_AT_TIMEOUT("0 1 2");
}

CASE(psh_and_fin_merge_and_flush)
{
	AFTER((void)0, p.flags |= PSH, "0+1+2 3", "");
	EQUAL(COUNTER(flush_push), 1);
	AFTER((void)0, p.flags |= FIN, "0+1+2 3", "");
}

CASE(a_small_request_is_not_held_or_summed)
{
	struct packet p = start();

	p.flags |= PSH;
	p.length = 100;
	rig_add(&p);
	CHECK(!prpr_wants(rig.engine, rig.burst, 1));
	EXPECT("0");
	EQUAL(COUNTER(software_checksums), 0);
}

CASE(control_segments_flush_and_pass)
{
	NEVER_MERGES(p.flags |= SYN);
	EQUAL(COUNTER(flush_unmergeable), 1);
	NEVER_MERGES(p.flags |= RST);
	NEVER_MERGES(p.flags |= URG);
	NEVER_MERGES(p.flags |= CWR);
	NEVER_MERGES(p.flags = 0);
	NEVER_MERGES(p.length = 0);
}

CASE(packets_without_readable_ports_flush_by_address)
{
	NEVER_MERGES((p.port++, p.extension = 1, p.extension_type = 44));
	NEVER_MERGES((p.port++, p.extension = 1, p.extension_type = 43));
	AFTER(p.ipv6 = false, (p.port++, p.fragment = MORE_FRAGMENTS), "0+1 2 3", "");
	AFTER(p.ipv6 = false, (p.port++, p.fragment = 100), "0+1 2 3", "");
	AFTER((void)0, (p.host++, p.extension = 1, p.extension_type = 44), "2 3", "0+1");
}

CASE(other_protocols_pass_and_flush_nothing)
{
	AFTER((void)0, p.protocol = 17, "2 3", "0+1");
}

CASE(offload_requests_pass)
{
	NEVER_MERGES(p.offload = RTE_MBUF_F_TX_TCP_SEG);
	NEVER_MERGES(p.offload = RTE_MBUF_F_TX_VLAN);
}

CASE(a_shared_mbuf_is_not_written_to)
{
	struct packet p = start();

	send_next(&p, 2);
	rig_add(&p)->refcnt = 2;
	EXPECT("0+1 2");
}

/* The second bad segment starts a flow, and so is not summed. */
#define FOUND_BAD(setup, change) AFTER(setup, change, "0+1 2", "3")
#define FOUND_BAD_DESPITE(flags) \
	FOUND_BAD(p.type = packet_tcp_type(p.ipv6), (p.bad_tcp_checksum = true, p.offload = (flags)))

CASE(bad_checksums_pass_unchanged)
{
	FOUND_BAD((void)0, p.bad_tcp_checksum = true);
	EQUAL(COUNTER(bad_checksums), 1);
	FOUND_BAD(p.ipv6 = false, p.bad_ip_checksum = true);
	FOUND_BAD_DESPITE(RTE_MBUF_F_RX_L4_CKSUM_BAD);
	FOUND_BAD_DESPITE(RTE_MBUF_F_RX_L4_CKSUM_NONE);
	FOUND_BAD_DESPITE(RTE_MBUF_F_TX_SCTP_CKSUM);
	FOUND_BAD_DESPITE(RTE_MBUF_F_RX_IP_CKSUM_GOOD);
}

CASE(a_first_segment_is_summed_when_a_second_comes)
{
	struct packet p = start();

	p.bad_tcp_checksum = true;
	send_next(&p, 1);
	EXPECT("");
	EQUAL(COUNTER(bad_checksums) + COUNTER(software_checksums), 0);
	p.bad_tcp_checksum = false;
	send_next(&p, 2);
	EXPECT("0");
	EXPECT_AT_TIMEOUT("1+2");
	EQUAL(COUNTER(bad_checksums), 1);
	EQUAL(COUNTER(software_checksums), 2);
}

CASE(vouched_checksums_are_not_summed)
{
	MERGES((p.offload = RTE_MBUF_F_RX_L4_CKSUM_GOOD, p.type = packet_tcp_type(p.ipv6)));
	EQUAL(COUNTER(software_checksums), 0);
	/* As i40e and mlx5 name it. */
	MERGES((p.offload = RTE_MBUF_F_RX_L4_CKSUM_GOOD, p.tags = 1,
		p.type = RTE_PTYPE_L2_ETHER_VLAN | RTE_PTYPE_L4_TCP |
			 (p.ipv6 ? RTE_PTYPE_L3_IPV6_EXT_UNKNOWN : RTE_PTYPE_L3_IPV4_EXT_UNKNOWN)));
	EQUAL(COUNTER(software_checksums), 0);
	MERGES((p.bad_tcp_checksum = p.bad_ip_checksum = true,
		p.offload = RTE_MBUF_F_TX_TCP_CKSUM | RTE_MBUF_F_TX_IP_CKSUM));
	MERGES((void)0);
	EQUAL(COUNTER(software_checksums), 4);
}

/* ixgbe and i40e report this whenever the NIC has set no error bit. */
#define ALL_GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)

CASE(a_nic_vouches_only_for_a_segment_that_it_understood)
{
	const uint32_t tcp = packet_tcp_type(case_ipv6), ip = tcp & ~RTE_PTYPE_L4_MASK;
	const uint32_t others[] = {
		RTE_PTYPE_UNKNOWN,
		RTE_PTYPE_L2_ETHER,
		ip,
		ip | RTE_PTYPE_L4_NONFRAG,
		ip | RTE_PTYPE_L4_FRAG,
		ip | RTE_PTYPE_L4_UDP,
		ip | RTE_PTYPE_TUNNEL_GRENAT | RTE_PTYPE_INNER_L3_IPV4 | RTE_PTYPE_INNER_L4_TCP,
		tcp | RTE_PTYPE_TUNNEL_IP,
		packet_tcp_type(!case_ipv6),
	};

	for (size_t i = 0; i < RTE_DIM(others); i++) {
		FOUND_BAD((p.offload = ALL_GOOD, p.type = others[i]), p.bad_tcp_checksum = true);
		EQUAL(COUNTER(bad_checksums), 1);
		MERGES((p.offload = ALL_GOOD, p.type = others[i]));
		EQUAL(COUNTER(software_checksums), 4);
	}
	FOUND_BAD((p.ipv6 = false, p.offload = ALL_GOOD), p.bad_ip_checksum = true);
}

CASE(a_nic_does_not_vouch_behind_ipv6_options)
{
	FOUND_BAD((p.ipv6 = true, p.extension = 1, p.offload = ALL_GOOD,
		   p.type = packet_tcp_type(true)),
		  p.bad_tcp_checksum = true);
}

CASE(the_first_segment_sets_the_size)
{
	AFTER((void)0, p.length--, "0+1+2", "3");
	EQUAL(COUNTER(flush_short), 1);
	STARTS_ANEW((void)0, p.length++);
	AFTER(p.length = 7, (void)0, "0 1 2 3", "");
}

CASE(a_packet_holds_65535_bytes_of_l3)
{
	for (int excess = 0; excess <= 1; excess++) {
		struct packet p = start();

		p.length = 30000;
		send_next(&p, 2);
		p.length = (uint16_t)(5535 - (p.ipv6 ? 40 : 20) - 32 + excess);
		send_next(&p, 1);
		EXPECT(excess ? "0+1" : "0+1+2");
	}
	EQUAL(COUNTER(flush_full), 1);
}

CASE(truncated_frames_pass)
{
	static uint8_t frame[MAX_FRAME];
	struct packet p = start();
	size_t size;

	p.tags = 2;
	p.extension = p.ipv6;
	size = packet_write(&p, frame);
	for (size_t cut = 0; cut < size; cut++)
		rig_add_frame(frame, cut, RTE_MBUF_F_RX_L4_CKSUM_GOOD);
	rig_push();
	EQUAL(rig.n_delivered, size);
}
