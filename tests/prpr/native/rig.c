// SPDX-License-Identifier: BSD-3-Clause
#include "rig.h"

#include "prpr/channel.h"

struct input {
	struct rte_mbuf mbuf; /* First, so that an mbuf leads back to its input. */
	uint8_t *original;
	size_t size;
	uint64_t offload;
	int64_t arrived_us;
	unsigned int number;
};

struct rig rig;
static struct input *waiting[RIG_MAX_INPUTS];

static struct input *new_input(size_t size)
{
	struct input *input = aligned_alloc(_Alignof(struct input), sizeof(*input));

	CHECK(input);
	memset(input, 0, sizeof(*input));
	input->mbuf.buf_addr = malloc(size);
	input->mbuf.buf_len = (uint16_t)size;
	input->mbuf.nb_segs = 1;
	input->mbuf.refcnt = 1;
	return input;
}

static void free_input(struct input *input)
{
	free(input->mbuf.buf_addr);
	free(input->original);
	free(input);
}

static struct rte_mbuf *allocate(void *context)
{
	(void)context;
	return rig.out_of_mbufs ? NULL : &new_input(PRPR_HEADER_ROOM)->mbuf;
}

static void retire(struct input *input, char separator)
{
	CHECK(waiting[input->number] == input);
	waiting[input->number] = NULL;
	rig.order[rig.n_delivered++] = input->number;
	if (rig.log_length)
		rig.log[rig.log_length++] = separator;
	rig.log_length += (size_t)sprintf(rig.log + rig.log_length, "%u", input->number);
	free_input(input);
}

static void judge_lone(struct input *input)
{
	const struct rte_mbuf *mbuf = &input->mbuf;

	CHECK(!mbuf->next && mbuf->nb_segs == 1 && !mbuf->data_off);
	EQUAL(mbuf->data_len, input->size);
	EQUAL(mbuf->pkt_len, input->size);
	EQUAL(mbuf->ol_flags, input->offload);
	CHECK(!memcmp(mbuf->buf_addr, input->original, input->size));
	retire(input, ' ');
}

/* Returns how many segments' mbufs there are. */
static uint32_t flatten(const struct rte_mbuf *packet, uint8_t *whole)
{
	uint32_t size = 0, mbufs = 0;

	for (const struct rte_mbuf *mbuf = packet; mbuf; mbuf = mbuf->next, mbufs++) {
		CHECK(size + mbuf->data_len <= MAX_FRAME);
		memcpy(whole + size, rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len);
		size += mbuf->data_len;
	}
	EQUAL(size, packet->pkt_len);
	EQUAL(mbufs, packet->nb_segs);
	return mbufs - 1;
}

static void judge_headers(const struct rte_mbuf *packet, const uint8_t *whole)
{
	const uint8_t *ip = whole + packet->l2_len;
	const uint8_t *tcp = ip + packet->l3_len;
	const uint32_t l3_bytes = packet->pkt_len - packet->l2_len;
	const bool ipv6 = read16(ip - 2) == 0x86dd;

	EQUAL(packet->ol_flags, RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_TCP_CKSUM |
					(ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4));
	EQUAL(packet->data_len, packet->l2_len + packet->l3_len);
	EQUAL(packet->l4_len, (tcp[12] >> 4) * 4);
	CHECK(l3_bytes <= 65535 && packet->tso_segsz >= 8);
	EQUAL(tcp[13] & (SYN | RST | URG | CWR | ACK), ACK);
	EQUAL(read16(tcp + 16), pseudo_sum(ip, l3_bytes - packet->l3_len));
	if (ipv6) {
		EQUAL(read16(ip + 4), l3_bytes - 40);
	} else {
		EQUAL(ip[0], 0x45);
		EQUAL(read16(ip + 6) & ~DONT_FRAGMENT, 0);
		EQUAL(read16(ip + 2), l3_bytes);
		EQUAL(plain_sum(0, ip, 20), 0xffff);
	}
}

/* Unless its mbuf vouched for them, an input's checksums must have been right. */
static void judge_checksums(const struct rte_mbuf *packet, const struct input *input,
			    uint32_t length)
{
	const uint8_t *ip = input->original + packet->l2_len;
	const uint32_t tcp_bytes = packet->l4_len + length;
	const bool ipv6 = packet->ol_flags & RTE_MBUF_F_TX_IPV6;
	uint64_t flags = input->offload;

	if (input->mbuf.packet_type != packet_tcp_type(ipv6) || packet->l3_len > 40)
		flags &= ~(RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK);
	if (packet->ol_flags & RTE_MBUF_F_TX_IPV4 && !(flags & RTE_MBUF_F_TX_IP_CKSUM) &&
	    (flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) != RTE_MBUF_F_RX_IP_CKSUM_GOOD)
		EQUAL(plain_sum(0, ip, 20), 0xffff);
	if ((flags & RTE_MBUF_F_TX_L4_MASK) != RTE_MBUF_F_TX_TCP_CKSUM &&
	    (flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) != RTE_MBUF_F_RX_L4_CKSUM_GOOD)
		EQUAL(plain_sum(pseudo_sum(ip, tcp_bytes), ip + packet->l3_len, tcp_bytes), 0xffff);
}

/* Cuts segment @index out of the packet, and compares it with @input. */
static void judge_segment(const struct rte_mbuf *packet, const uint8_t *whole, uint32_t index,
			  uint32_t id_step, const struct input *input)
{
	const uint32_t l3 = packet->l2_len, l4 = l3 + packet->l3_len, headers = l4 + packet->l4_len;
	const uint32_t offset = index * packet->tso_segsz;
	const uint32_t left = packet->pkt_len - headers - offset;
	const uint32_t length = RTE_MIN(left, (uint32_t)packet->tso_segsz);
	uint8_t cut[PRPR_HEADER_ROOM + 60];

	CHECK(input->size >= headers + length);
	memcpy(cut, whole, headers);
	if (packet->ol_flags & RTE_MBUF_F_TX_IPV6) {
		write16(cut + l3 + 4, headers - l3 - 40 + length);
	} else {
		write16(cut + l3 + 2, headers - l3 + length);
		write16(cut + l3 + 4, read16(whole + l3 + 4) + index * id_step);
		memcpy(cut + l3 + 10, input->original + l3 + 10, 2);
	}
	write32(cut + l4 + 4, read32(whole + l4 + 4) + offset);
	if (left > length)
		cut[l4 + 13] &= (uint8_t)~(PSH | FIN);
	memcpy(cut + l4 + 16, input->original + l4 + 16, 2);

	CHECK(!memcmp(cut, input->original, headers));
	CHECK(!memcmp(whole + headers + offset, input->original + headers, length));
	judge_checksums(packet, input, length);
}

static void judge_merged(struct input *header)
{
	static uint8_t whole[MAX_FRAME];
	const struct rte_mbuf *packet = &header->mbuf;
	const uint32_t segments = flatten(packet, whole);
	const uint32_t payload = packet->pkt_len - packet->data_len - packet->l4_len;
	const uint8_t *ip = whole + packet->l2_len;
	struct rte_mbuf *mbuf = packet->next, *next;
	const uint8_t *second_ip;
	bool fixed_id;

	judge_headers(packet, whole);
	CHECK(segments >= 2 && segments <= rig.rules.max_segments);
	EQUAL(segments, (payload + packet->tso_segsz - 1) / packet->tso_segsz);
	second_ip = ((struct input *)mbuf->next)->original + packet->l2_len;
	fixed_id = read16(ip + 6) & DONT_FRAGMENT && read16(second_ip + 4) == read16(ip + 4);

	for (uint32_t index = 0; index < segments; index++, mbuf = next) {
		next = mbuf->next;
		judge_segment(packet, whole, index, !fixed_id, (struct input *)mbuf);
		retire((struct input *)mbuf, index ? '+' : ' ');
	}
	free_input(header);
}

static void deliver(void *context, struct rte_mbuf **packets, unsigned int count)
{
	(void)context;
	CHECK(count >= 1 && count <= PRPR_BURST);
	for (unsigned int i = 0; i < count; i++) {
		struct input *input = (struct input *)packets[i];

		(input->original ? judge_lone : judge_merged)(input);
	}
}

static void judge_holdings(void)
{
	static unsigned int oldest;
	const unsigned int pushed = rig.n_inputs - rig.burst_size;

	EQUAL(prpr_held(rig.engine), pushed - rig.n_delivered);
	CHECK(prpr_held(rig.engine) < rig.budget);
	if (!prpr_held(rig.engine)) {
		EQUAL(prpr_deadline(rig.engine), PRPR_NEVER);
		oldest = 0;
		return;
	}
	while (!waiting[oldest])
		oldest++;
	EQUAL(prpr_deadline(rig.engine), waiting[oldest]->arrived_us + rig.rules.timeout_us);
	CHECK(prpr_deadline(rig.engine) > rig.now_us);
}

void rig_stop(void)
{
	if (!rig.engine)
		return;
	rig_push();
	prpr_flush(rig.engine);
	judge_holdings();
	EQUAL(rig.n_delivered, rig.n_inputs);
	prpr_destroy(rig.engine);
	rig.engine = NULL;
}

void rig_start(uint32_t budget, uint16_t max_segments, uint32_t timeout_us)
{
	static const struct prpr_sink sink = { deliver, allocate, NULL };

	rig_stop();
	rig.engine = prpr_create(budget, &sink);
	CHECK(rig.engine);
	rig.rules = (struct prpr_rules){ 1, max_segments, timeout_us, 0 };
	rig.budget = budget;
	rig.now_us = 1000;
	rig.out_of_mbufs = false;
	rig.n_inputs = rig.n_delivered = 0;
	rig.log_length = 0;
	prpr_set_rules(rig.engine, &rig.rules, true, true);
}

struct rte_mbuf *rig_add_frame(const uint8_t *frame, size_t size, uint64_t offload)
{
	struct input *input = new_input(size);

	if (rig.burst_size == PRPR_BURST)
		rig_push();
	CHECK(rig.n_inputs < RIG_MAX_INPUTS && size <= UINT16_MAX);
	input->original = malloc(size + 1);
	CHECK(input->original);
	memcpy(input->original, frame, size);
	memcpy(input->mbuf.buf_addr, frame, size);
	input->size = input->mbuf.pkt_len = input->mbuf.data_len = (uint16_t)size;
	input->offload = input->mbuf.ol_flags = offload;
	input->arrived_us = rig.now_us;
	input->number = rig.n_inputs++;
	waiting[input->number] = input;
	rig.burst[rig.burst_size++] = &input->mbuf;
	return &input->mbuf;
}

struct rte_mbuf *rig_add(const struct packet *packet)
{
	static uint8_t frame[MAX_FRAME];
	struct rte_mbuf *mbuf = rig_add_frame(frame, packet_write(packet, frame), packet->offload);

	mbuf->packet_type = packet->type;
	return mbuf;
}

/* Places to prefetch, from none to one for each packet, must change no result. */
static void push(unsigned int count)
{
	static const uint8_t place[PRPR_PLACE_BYTES];
	const unsigned int n_places = rig.n_inputs % (count + 1);
	const void **places;

	if (!n_places) {
		prpr_push(rig.engine, rig.burst, count, rig.now_us);
		return;
	}
	places = (const void **)calloc(n_places, sizeof(*places));
	CHECK(places);
	for (unsigned int i = 0; i < n_places; i++)
		places[i] = place;
	prpr_push_prefetching(rig.engine, rig.burst, count, rig.now_us, places, n_places);
	free((void *)places);
}

void rig_push(void)
{
	const unsigned int count = rig.burst_size, before = rig.n_delivered;
	const bool wanted = prpr_wants(rig.engine, rig.burst, count);

	for (unsigned int i = 0; !wanted && i < count; i++)
		CHECK(!prpr_frame_claimed(rig.burst[i]->buf_addr, rig.burst[i]->data_len));
	rig.burst_size = 0;
	push(count);
	for (unsigned int i = 0; !wanted && i < count; i++) {
		EQUAL(rig.n_delivered, before + count);
		EQUAL(rig.order[before + i], rig.n_inputs - count + i);
	}
	judge_holdings();
}

void rig_wait(int64_t us)
{
	rig_push();
	rig.now_us += us;
	prpr_expire(rig.engine, rig.now_us);
	judge_holdings();
}

void rig_expect(const char *output, const char *file, int line)
{
	rig_push();
	rig.log[rig.log_length] = '\0';
	if (strcmp(rig.log, output) != 0) {
		(void)fprintf(stderr, "%s:%d: delivered \"%s\", not \"%s\"\n", file, line, rig.log,
			      output);
		abort();
	}
	rig.log_length = 0;
}
