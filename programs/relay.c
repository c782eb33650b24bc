// SPDX-License-Identifier: BSD-3-Clause
/*
 * A bad wire between two network devices, for hosts without netem.
 *
 *   relay DEVICE DEVICE SEED
 *
 * Each message on standard input, a Unix socket, is a `struct order` of
 * chances, which apply to both directions from then on. The answer is a count
 * of frames for each kind of damage. The seed fixes the fate of the nth frame
 * in each direction. The relay ends with its input.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum damage { LOSS, REORDERING, DUPLICATION, CORRUPTION, DAMAGES };

enum {
	BURST = 64,
	SOCKET_BUFFER = 16 << 20,
	/* A late frame is overtaken by up to this many, or waits for a silence this long. */
	MAX_OVERTAKERS = 8,
	SILENCE_MS = 1,
};

struct order {
	double chance[DAMAGES];
};

struct frame {
	size_t size;
	unsigned char bytes[ETH_FRAME_LEN + 8];
};

struct direction {
	int from, to;
	unsigned short random[3];
	struct frame late;
	/* How many more frames will pass the late one. With 0 there is none. */
	long overtakers;
};

static struct order order;
static uint64_t counts[DAMAGES];

static int open_device(const char *name)
{
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)if_nametoindex(name),
	};
	const int fd = socket(AF_PACKET, SOCK_RAW, 0), on = 1, size = SOCKET_BUFFER;

	if (fd < 0 || !address.sll_ifindex ||
	    setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", name);
	/* Only the machine's own root may pass net.core.rmem_max. */
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) &&
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)))
		err(1, "SO_RCVBUF");
	return fd;
}

static bool suffers(struct direction *way, enum damage damage)
{
	const bool hit = erand48(way->random) < order.chance[damage];

	counts[damage] += hit;
	return hit;
}

static void emit(const struct direction *way, const struct frame *frame)
{
	if (send(way->to, frame->bytes, frame->size, 0) < 0 && errno != ENOBUFS)
		err(1, "send");
}

static void release(struct direction *way)
{
	emit(way, &way->late);
	way->overtakers = 0;
}

/* One bit, which every checksum notices. ARP and the Ethernet header have none here. */
static void corrupt(struct direction *way, struct frame *frame)
{
	const unsigned int type = frame->bytes[ETH_HLEN - 2] << 8 | frame->bytes[ETH_HLEN - 1];
	size_t bit;

	if (frame->size <= ETH_HLEN || (type != ETH_P_IP && type != ETH_P_IPV6) ||
	    !suffers(way, CORRUPTION))
		return;
	bit = (size_t)(erand48(way->random) * (double)(frame->size - ETH_HLEN) * 8);
	frame->bytes[ETH_HLEN + bit / 8] ^= 1U << bit % 8;
}

static void carry(struct direction *way, struct frame *frame)
{
	if (suffers(way, LOSS))
		return;
	if (suffers(way, DUPLICATION))
		emit(way, frame);
	corrupt(way, frame);
	if (suffers(way, REORDERING)) {
		if (way->overtakers)
			release(way);
		way->late = *frame;
		way->overtakers = 1 + nrand48(way->random) % MAX_OVERTAKERS;
		return;
	}
	emit(way, frame);
	if (!way->overtakers)
		return;
	way->overtakers--;
	if (!way->overtakers)
		release(way);
}

static void carry_burst(struct direction *way)
{
	static struct frame frame;

	for (int i = 0; i < BURST; i++) {
		const ssize_t size = recv(way->from, frame.bytes, sizeof(frame.bytes), MSG_DONTWAIT);

		if (size < 0) {
			if (errno != EAGAIN)
				err(1, "recv");
			return;
		}
		frame.size = (size_t)size;
		carry(way, &frame);
	}
}

static bool take_order(void)
{
	return read(STDIN_FILENO, &order, sizeof(order)) == sizeof(order) &&
	       write(STDIN_FILENO, counts, sizeof(counts)) == sizeof(counts);
}

int main(int argc, char **argv)
{
	static struct direction ways[2];
	struct pollfd watched[3] = { [2] = { .fd = STDIN_FILENO, .events = POLLIN } };
	unsigned long seed;

	if (argc != 4)
		errx(2, "usage: relay DEVICE DEVICE SEED");
	seed = strtoul(argv[3], NULL, 10);
	for (int i = 0; i < 2; i++) {
		watched[i] = (struct pollfd){ .fd = open_device(argv[1 + i]), .events = POLLIN };
		ways[i].from = ways[!i].to = watched[i].fd;
		ways[i].random[0] = (unsigned short)seed;
		ways[i].random[1] = (unsigned short)(seed >> 16);
		ways[i].random[2] = (unsigned short)i;
	}

	do {
		const int ready = poll(watched, 3,
				       ways[0].overtakers || ways[1].overtakers ? SILENCE_MS : -1);

		if (ready < 0)
			err(1, "poll");
		for (int i = 0; i < 2; i++) {
			if (watched[i].revents)
				carry_burst(&ways[i]);
			else if (!ready && ways[i].overtakers)
				release(&ways[i]);
		}
	} while (!watched[2].revents || take_order());
	return 0;
}
