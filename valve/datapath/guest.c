// SPDX-License-Identifier: BSD-3-Clause
#include "guest.h"

#include <err.h>
#include <pthread.h>

#include <rte_vhost.h>

#include "prpr/channel.h"
#include "prpr/engine.h"

enum { TO_GUEST, FROM_GUEST };
enum { NO_DEVICE = -1, MERGE_BUDGET = 512 };

#define FEATURE(name) (UINT64_C(1) << VIRTIO_NET_F_##name)

struct guest {
	/* DPDK's vhost thread writes these. The lock is held while the device is in use. */
	int device;
	uint8_t families;
	uint32_t attachments;
	pthread_mutex_t lock;

	uint32_t seen_attachments;
	bool owes_hello;
	struct rte_mempool *pool;
	struct valve_sandbox *sandbox;
	struct prpr_channel channel;
	struct prpr_engine *engine;
};

/* DPDK's callbacks have no context. */
static struct guest only_guest = {
	.device = NO_DEVICE,
	.lock = PTHREAD_MUTEX_INITIALIZER,
	/* Nothing is merged until the guest asks, and no interrupt is held back. */
	.channel.policy = {
		.mode = PRPR_MODE_GUEST,
		.max_segments = PRPR_DEFAULT_SEGMENTS,
		.timeout_us = PRPR_DEFAULT_TIMEOUT_US,
		.max_timeout_us = PRPR_DEFAULT_MAX_TIMEOUT_US,
	},
};

static uint8_t mergeable_families(uint64_t features)
{
	if (!(features & FEATURE(GUEST_CSUM)) || !(features & FEATURE(MRG_RXBUF)))
		return 0;
	return (features & FEATURE(GUEST_TSO4) ? PRPR_STATE_IPV4 : 0) |
	       (features & FEATURE(GUEST_TSO6) ? PRPR_STATE_IPV6 : 0);
}

static int attach(int device)
{
	uint64_t features;

	if (rte_vhost_get_negotiated_features(device, &features))
		return -1;
	rte_vhost_enable_guest_notification(device, TO_GUEST, 0);
	rte_vhost_enable_guest_notification(device, FROM_GUEST, 0);
	__atomic_store_n(&only_guest.families, mergeable_families(features), __ATOMIC_RELAXED);
	__atomic_add_fetch(&only_guest.attachments, 1, __ATOMIC_RELEASE);
	__atomic_store_n(&only_guest.device, device, __ATOMIC_RELEASE);
	return 0;
}

static void detach(int device)
{
	(void)device;
	__atomic_store_n(&only_guest.device, NO_DEVICE, __ATOMIC_RELEASE);
	/* The guest's memory may be unmapped as soon as this returns. */
	pthread_mutex_lock(&only_guest.lock);
	pthread_mutex_unlock(&only_guest.lock);
}

bool guest_attached(const struct guest *guest)
{
	return __atomic_load_n(&guest->device, __ATOMIC_ACQUIRE) != NO_DEVICE;
}

const uint64_t *guest_counters(const struct guest *guest)
{
	return prpr_counters(guest->engine);
}

/* Copies frames to or from the guest, and returns how many. */
static uint16_t move(struct guest *guest, uint16_t queue, struct rte_mbuf **frames, uint16_t count)
{
	uint16_t moved = 0;
	int device;

	if (!guest_attached(guest))
		return 0;
	pthread_mutex_lock(&guest->lock);
	device = __atomic_load_n(&guest->device, __ATOMIC_ACQUIRE);
	/* What was merged for an earlier driver may not suit this one. */
	if (device != NO_DEVICE &&
	    guest->seen_attachments == __atomic_load_n(&guest->attachments, __ATOMIC_ACQUIRE))
		moved = queue == TO_GUEST ?
				rte_vhost_enqueue_burst(device, queue, frames, count) :
				rte_vhost_dequeue_burst(device, queue, guest->pool, frames, count);
	pthread_mutex_unlock(&guest->lock);
	return moved;
}

static void deliver(void *context, struct rte_mbuf **frames, unsigned int count)
{
	struct guest *guest = context;

	for (unsigned int i = move(guest, TO_GUEST, frames, (uint16_t)count); i < count; i++)
		valve_count(&guest->sandbox->counters.undelivered_packets,
			    RTE_MAX(frames[i]->nb_segs - 1, 1));
	rte_pktmbuf_free_bulk(frames, count);
}

static struct rte_mbuf *allocate(void *context)
{
	return rte_pktmbuf_alloc(((struct guest *)context)->pool);
}

struct guest *guest_create(const char *path, struct rte_mempool *pool,
			   struct valve_sandbox *sandbox)
{
	static const struct rte_vhost_device_ops callbacks = { .new_device = attach,
							       .destroy_device = detach };
	struct guest *guest = &only_guest;
	const struct prpr_sink sink = { deliver, allocate, guest };

	guest->pool = pool;
	guest->sandbox = sandbox;
	guest->engine = prpr_create(MERGE_BUDGET, &sink);
	if (!guest->engine ||
	    rte_vhost_driver_register(path, RTE_VHOST_USER_CLIENT | RTE_VHOST_USER_IOMMU_SUPPORT |
						    RTE_VHOST_USER_NET_COMPLIANT_OL_FLAGS) ||
	    rte_vhost_driver_disable_features(path, FEATURE(MQ) | FEATURE(HOST_UFO)) ||
	    rte_vhost_driver_callback_register(path, &callbacks) || rte_vhost_driver_start(path))
		errx(1, "cannot use %s for vhost-user", path);
	return guest;
}

static void apply_rules(struct guest *guest)
{
	const struct prpr_rules rules = prpr_channel_rules(&guest->channel);

	prpr_set_rules(guest->engine, &rules, guest->channel.families & PRPR_STATE_IPV4,
		       guest->channel.families & PRPR_STATE_IPV6);
}

static bool tell(struct guest *guest, struct prpr_message message)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(guest->pool);
	bool told;

	if (!frame)
		return false;
	message.rules.irq_interval_us = 0;
	frame->pkt_len = frame->data_len = PRPR_FRAME_BYTES;
	prpr_frame_encode(&message, rte_pktmbuf_mtod(frame, uint8_t *));
	told = move(guest, TO_GUEST, &frame, 1);
	rte_pktmbuf_free(frame);
	return told;
}

/* A new driver starts with no rules, and is told that it may set some. */
static void greet(struct guest *guest)
{
	const uint32_t attachments = __atomic_load_n(&guest->attachments, __ATOMIC_ACQUIRE);

	if (guest->seen_attachments != attachments) {
		guest->channel.families = __atomic_load_n(&guest->families, __ATOMIC_RELAXED);
		guest->channel.guest_rules = false;
		apply_rules(guest);
		guest->sandbox->known = false;
		guest->seen_attachments = attachments;
		guest->owes_hello = true;
	}
	if (guest->owes_hello)
		guest->owes_hello = !tell(guest, prpr_channel_hello(&guest->channel));
}

uint16_t guest_receive(struct guest *guest, struct rte_mbuf **frames)
{
	uint16_t count, kept = 0;

	greet(guest);
	count = move(guest, FROM_GUEST, frames, BURST);
	for (uint16_t i = 0; i < count; i++) {
		struct prpr_message request;

		if (prpr_frame_decode(rte_pktmbuf_mtod(frames[i], uint8_t *), frames[i]->data_len,
				      &request)) {
			const struct prpr_message answer =
				prpr_channel_answer(&guest->channel, &request);

			apply_rules(guest);
			tell(guest, answer);
			rte_pktmbuf_free(frames[i]);
		} else {
			frames[kept++] = frames[i];
		}
	}
	return kept;
}

void guest_send(struct guest *guest, struct rte_mbuf **frames, uint16_t count, int64_t now_ns)
{
	prpr_push(guest->engine, frames, count, now_ns / NS_PER_US);
}
