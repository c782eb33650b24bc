// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps the host's copy of a port's rules up to date.
 *
 * The host forgets them whenever the device starts, and any frame can be lost. So each request
 * carries the whole state, is retried until it is answered, and is repeated at a slow pace.
 */
#include <linux/random.h>

#include "port.h"

/* The wait doubles with each try, which makes 1.5 s in all. */
#define PRPR_TRIES 4
#define PRPR_FIRST_WAIT (HZ / 10)
#define PRPR_REFRESH (30 * HZ)
/* An XDP program may drop the host's HELLO, and TCP stalls until the host stops merging. */
#define PRPR_XDP_REFRESH (2 * HZ)
/* The host can prompt a request no sooner than this after the last one. */
#define PRPR_PROMPT_GAP (HZ / 10)

static void prpr_schedule(struct prpr_port *port, unsigned long delay)
{
	lockdep_assert_held(&port->lock);
	mod_delayed_work(system_power_efficient_wq, &port->work, delay);
}

static unsigned long prpr_refresh_delay(const struct prpr_port *port)
{
	return prpr_blocker(port) == PRPR_BLOCKED_BY_XDP ? PRPR_XDP_REFRESH : PRPR_REFRESH;
}

static void prpr_start_over(struct prpr_port *port, unsigned long delay)
{
	port->awaiting = false;
	port->tries = 0;
	prpr_schedule(port, delay);
}

/* Sends the rules now. The caller holds the port's lock. */
void prpr_channel_resend(struct prpr_port *port)
{
	port->state = PRPR_PENDING;
	prpr_start_over(port, 0);
}

static void prpr_prompt(struct prpr_port *port)
{
	unsigned long since = jiffies - port->sent_at;

	prpr_start_over(port, since < PRPR_PROMPT_GAP ? PRPR_PROMPT_GAP - since : 0);
}

static void prpr_new_request(struct prpr_port *port)
{
	prpr_wanted_request(port, &port->request);
	port->request.nonce = get_random_u64();
	port->awaiting = true;
}

static bool prpr_request_is_stale(const struct prpr_port *port)
{
	struct prpr_request wanted;

	prpr_wanted_request(port, &wanted);
	return wanted.operation != port->request.operation ||
	       wanted.rules[PRPR_MERGE] != port->request.rules[PRPR_MERGE];
}

static bool prpr_link_is_up(const struct prpr_port *port)
{
	return netif_running(port->dev) && netif_carrier_ok(port->dev);
}

/* Every request takes the same queue, so that none overtakes another. A retry covers a failure. */
static void prpr_transmit(struct prpr_port *port, const struct prpr_request *request)
{
	struct sk_buff *skb = prpr_frame_build(port->dev, request);

	if (skb)
		dev_direct_xmit(skb, 0);
}

/* Returns whether there is a request to send. */
static bool prpr_next_try(struct prpr_port *port)
{
	if (!prpr_link_is_up(port)) {
		port->state = PRPR_DOWN;
		port->awaiting = false;
		return false;
	}
	if (port->tries == PRPR_TRIES) {
		/* A late answer still counts. */
		port->state = PRPR_UNANSWERED;
		port->tries = 0;
		prpr_schedule(port, prpr_refresh_delay(port));
		return false;
	}

	if (!port->tries)
		prpr_new_request(port);
	prpr_schedule(port, PRPR_FIRST_WAIT << port->tries++);
	port->sent_at = jiffies;
	return true;
}

static void prpr_send(struct work_struct *work)
{
	struct prpr_port *port = container_of(to_delayed_work(work), struct prpr_port, work);
	struct prpr_request request;
	bool due;

	spin_lock_bh(&port->lock);
	due = prpr_next_try(port);
	request = port->request;
	spin_unlock_bh(&port->lock);
	if (due)
		prpr_transmit(port, &request);
}

static void prpr_take_ack(struct prpr_port *port, const struct prpr_answer *ack)
{
	if (!port->awaiting || ack->nonce != port->request.nonce)
		return;

	prpr_start_over(port, prpr_refresh_delay(port));
	if (ack->error) {
		port->state = ack->error == -EPROTO ? PRPR_INVALID : PRPR_REFUSED;
		return;
	}

	port->grant = ack->grant;
	if (prpr_request_is_stale(port))
		prpr_prompt(port);
	else
		port->state = PRPR_GRANTED;
}

static int prpr_receive(struct sk_buff *skb, struct net_device *dev, struct packet_type *receiver,
			struct net_device *orig_dev)
{
	struct prpr_port *port = container_of(receiver, struct prpr_port, receiver);
	struct prpr_answer answer;

	if (!prpr_frame_parse(skb, &answer)) {
		kfree_skb(skb);
		return NET_RX_DROP;
	}
	consume_skb(skb);

	spin_lock(&port->lock);
	if (answer.operation == PRPR_OP_ACK)
		prpr_take_ack(port, &answer);
	else if (answer.operation == PRPR_OP_HELLO)
		prpr_prompt(port);
	spin_unlock(&port->lock);
	return NET_RX_SUCCESS;
}

void prpr_channel_open(struct prpr_port *port)
{
	spin_lock_init(&port->lock);
	INIT_DELAYED_WORK(&port->work, prpr_send);
	memset32(port->asked, PRPR_DEFAULT, PRPR_NR_RULES);

	port->receiver.type = htons(ETH_P_PRPR);
	port->receiver.dev = port->dev;
	port->receiver.func = prpr_receive;
	dev_add_pack(&port->receiver);
}

/*
 * The host keeps the user's rules, and a refusal: to reset that could start merging under an XDP
 * program. Our own request for merging is taken back, since nobody would be left to withdraw it.
 */
void prpr_channel_close(struct prpr_port *port)
{
	struct prpr_request request = { .nonce = get_random_u64() };
	bool blocked;

	dev_remove_pack(&port->receiver);
	cancel_delayed_work_sync(&port->work);

	spin_lock_bh(&port->lock);
	blocked = prpr_blocker(port);
	prpr_users_request(port, &request);
	spin_unlock_bh(&port->lock);
	if (!blocked && prpr_link_is_up(port))
		prpr_transmit(port, &request);
}
