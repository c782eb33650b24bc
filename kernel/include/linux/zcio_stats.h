/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_ZCIO_STATS_H
#define _LINUX_ZCIO_STATS_H

#include <linux/percpu.h>

/* The files in /sys/kernel/mm/zcio/stats. All count bytes, but the last group. */
enum zcio_stat {
	/* The gate's verdict on each received frame. */
	ZCIO_RX_ZERO_COPY,
	ZCIO_RX_COPIED_SMALL,
	ZCIO_RX_COPIED_PROTOCOL,
	ZCIO_RX_COPIED_TCP_HEADER,
	ZCIO_RX_COPIED_NOT_TLS,
	ZCIO_RX_COPIED_CIPHER,
	ZCIO_RX_COPIED_HOOK,
	/* Received into private buffers, so by way of the bounce buffer. */
	ZCIO_RX_COPIED_POOL_EMPTY,
	ZCIO_RX_COPIED_DRIVER_MODE,

	/* Where each TLS record was encrypted to. */
	ZCIO_TX_ZERO_COPY,
	ZCIO_TX_COPIED_CIPHER,
	ZCIO_TX_COPIED_HOOK,
	ZCIO_TX_COPIED_PATH_UNKNOWN,
	ZCIO_TX_COPIED_PATH_ELSEWHERE,
	ZCIO_TX_COPIED_POOL_EMPTY,
	/* Frames sent for anything but a kTLS socket. */
	ZCIO_TX_COPIED_NOT_TLS,

	ZCIO_STACK_COPIED,
	ZCIO_DMA_DIRECT,

	ZCIO_RX_LARGE_BUFFERS,
	ZCIO_RX_REUSED_BUFFERS,
	ZCIO_RX_REUSED_PLAINTEXT,
	ZCIO_RX_SUPERSEDED_ACKS,
	ZCIO_RX_BACKSTOP_PACKETS,
	ZCIO_RX_FORWARDED_PACKETS,
	ZCIO_RX_INSPECTED_PACKETS,
	ZCIO_RX_FAILED_RECORDS,
	ZCIO_TX_STOPPED_PACKETS,
	ZCIO_TX_RECLAIMED_PACKETS,
	ZCIO_TX_RESET_CONNECTIONS,
	ZCIO_NR_STATS
};

DECLARE_PER_CPU(u64 [ZCIO_NR_STATS], zcio_stats);

static inline void zcio_count(enum zcio_stat stat, u64 amount)
{
	if (IS_ENABLED(CONFIG_ZCIO))
		this_cpu_add(zcio_stats[stat], amount);
}

#endif /* _LINUX_ZCIO_STATS_H */
