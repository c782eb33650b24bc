// SPDX-License-Identifier: BSD-3-Clause
/*
 * libFuzzer target: frames through the parser, the engine and the interrupt policy, under the
 * rig's judge. The input is a series of five-byte steps on a frame that starts out valid. The
 * result of each step is sent, so that a few bytes reach any state.
 */
#include "prpr/irq.h"
#include "rig.h"

enum { STEP_BYTES = 5, MAX_STEPS = 200, HEADER_BYTES = 128 };
enum { VOUCH = 1, POKE = 2, TRUNCATE = 4, PAUSE = 8, REPEAT = 16, JUMP = 32, RESHAPE = 64 };

static void reshape(struct packet *p, uint8_t bits, uint8_t length)
{
	p->ipv6 = bits & 1;
	p->tags = bits >> 1 & 3;
	p->extension = bits >> 3 & 1;
	p->timestamp = bits >> 4 & 1;
	p->port = bits >> 5;
	p->option = bits >> 5 == SACK ? SACK : 0;
	p->length = length < 250 ? length : (uint16_t)((length - 249) * 5000);
}

static void step(struct packet *p, const uint8_t *data, struct prpr_irq *irq, int32_t *stream)
{
	static uint8_t frame[MAX_FRAME];
	const uint8_t what = data[0];
	struct rte_mbuf *mbuf;
	size_t size;

	if (what & RESHAPE)
		reshape(p, data[1], data[2]);
	if (what & JUMP) {
		p->sequence += (uint32_t)((int8_t)data[3] * p->length);
		p->id += (int8_t)data[3];
	}
	size = packet_write(p, frame);
	if (what & POKE) {
		frame[data[1] % HEADER_BYTES] = data[2];
		frame[data[3] % HEADER_BYTES] = data[4];
	}
	if (what & TRUNCATE)
		size = RTE_MIN(size, (size_t)data[4]);
	if (what & PAUSE)
		rig_wait(data[4]);
	mbuf = rig_add_frame(frame, size,
			     what & VOUCH ? RTE_MBUF_F_TX_TCP_CKSUM | RTE_MBUF_F_TX_IP_CKSUM : 0);
	CHECK(prpr_irq_burst(irq, stream, data[4] & 1, &mbuf, 1, rig.now_us) <=
	      rig.now_us + irq->interval_us);
	if (!(what & REPEAT))
		packet_advance(p);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct prpr_irq irq = { .interval_us = 100, .ring_size = 1024 };
	struct packet p = packet_first(false);
	int32_t stream = 0;

	p.length = 16;
	rig_start(16, 12, RIG_TIMEOUT_US);
	for (size_t i = 0; i < size / STEP_BYTES && i < MAX_STEPS; i++)
		step(&p, data + i * STEP_BYTES, &irq, &stream);
	/* And the input itself, as a frame. */
	for (int twice = 0; twice < 2 && size <= UINT16_MAX; twice++)
		rig_add_frame(data, size, RTE_MBUF_F_TX_TCP_CKSUM | RTE_MBUF_F_TX_IP_CKSUM);
	rig_stop();
	return 0;
}
