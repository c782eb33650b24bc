// SPDX-License-Identifier: BSD-3-Clause
/*
 * Checked bulk transfers, for the benchmark.
 *
 *   bulk server ADDRESS PORT CERT
 *   bulk client ADDRESS PORT ktls|user-tls|tcp|udp receive|send BYTES CONNECTIONS
 *
 * The server runs until it is killed. The client tells it how to carry BYTES on each connection,
 * and which way, as the server sees it. The client prints the seconds that the data took.
 */
#include <pthread.h>

#include "link.h"

enum { ROLE = 1, ADDRESS, PORT, CERT, SERVER_ARGUMENTS };
enum { TRANSPORT = CERT, DIRECTION, BYTES, CONNECTIONS, CLIENT_ARGUMENTS };
enum transport { KTLS, USER_TLS, TCP, UDP, TRANSPORTS };
/* The receiver grants datagrams in batches, so that no queue overflows. */
enum { DATAGRAM = 1472, BATCH = 64, BATCHES_IN_FLIGHT = 2, UDP_BUFFER = 4 << 20 };
enum { MAX_CONNECTIONS = 64, LOSS_SECONDS = 120 };

/* Both ends are x86-64. */
struct order {
	uint64_t bytes;
	uint32_t transport;
	uint32_t server_receives;
};

static SSL_CTX *context;
static pthread_barrier_t all_connected;
static struct order client_order;
static double started;

/* Returns a UDP socket between the two addresses of a TCP one. */
static int datagram_socket(int tcp)
{
	const struct timeval patience = { .tv_sec = LOSS_SECONDS };
	struct sockaddr_in here, there;
	socklen_t size = sizeof(here);
	const int fd = socket(AF_INET, SOCK_DGRAM, 0), room = UDP_BUFFER;

	require(fd >= 0, "socket");
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)))
		set_option(fd, SOL_SOCKET, SO_RCVBUF, room);
	require(!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) &&
		!getsockname(tcp, (struct sockaddr *)&here, &size) &&
		!getpeername(tcp, (struct sockaddr *)&there, &size) &&
		!bind(fd, (struct sockaddr *)&here, size) &&
		!connect(fd, (struct sockaddr *)&there, size), "UDP socket");
	return fd;
}

/*
 * The grants travel on @control. All datagrams start alike, since they may change order. A loss
 * is an error.
 */
static void carry_datagrams(const struct link *control, size_t total, bool receiver)
{
	const struct link data = { .fd = datagram_socket(control->fd) };
	const size_t count = (total + DATAGRAM - 1) / DATAGRAM;
	unsigned char buffer[DATAGRAM];
	size_t granted = 0;

	set_option(control->fd, IPPROTO_TCP, TCP_NODELAY, 1);
	for (size_t i = 0; i < count; i++) {
		const size_t wanted = i + (receiver ? (BATCHES_IN_FLIGHT - 1) * BATCH : 0);

		for (; granted <= wanted && granted < count; granted += BATCH)
			signal_step(control, receiver);
		if (receiver)
			check_pattern(buffer, link_read(&data, buffer, sizeof(buffer)), 0);
		else
			link_write(&data, pattern, next_size(i * DATAGRAM, total, DATAGRAM));
	}
	link_close(&data);
}

static void start_link(struct link *link, const struct order *order, bool server)
{
	if (order->transport == KTLS || order->transport == USER_TLS)
		link_handshake(link, context, server, server && order->transport == KTLS);
	signal_step(link, server);
}

static void carry(const struct link *link, const struct order *order, bool server)
{
	const bool receiver = server == (bool)order->server_receives;

	signal_step(link, !server);
	if (order->transport == UDP) {
		carry_datagrams(link, order->bytes, receiver);
	} else if (receiver) {
		receive_pattern(link, order->bytes);
	} else {
		send_pattern(link, order->bytes);
		/* The last bytes need not wait for an acknowledgement. */
		set_option(link->fd, IPPROTO_TCP, TCP_NODELAY, 1);
	}
	signal_step(link, receiver);
	link_close(link);
}

static void *serve_one(void *accepted)
{
	struct link *link = accepted;
	struct order order;

	require(recv(link->fd, &order, sizeof(order), MSG_WAITALL) == sizeof(order), "order");
	start_link(link, &order, true);
	carry(link, &order, true);
	free(link);
	return NULL;
}

static _Noreturn void serve(char **argv)
{
	int listener;

	context = tls_settings(argv[CERT], TLS1_3_VERSION, false);
	listener = open_socket(true, argv[ADDRESS], argv[PORT]);
	for (;;) {
		struct link *link = calloc(1, sizeof(*link));
		pthread_t thread;

		require(link, "memory");
		link->fd = accept(listener, NULL, NULL);
		require(link->fd >= 0, "accept");
		require(!pthread_create(&thread, NULL, serve_one, link) && !pthread_detach(thread),
			"thread");
	}
}

static void *drive_one(void *arguments)
{
	char **argv = (char **)arguments;
	struct link link = { .fd = open_socket(false, argv[ADDRESS], argv[PORT]) };

	link_write(&link, &client_order, sizeof(client_order));
	start_link(&link, &client_order, false);
	if (pthread_barrier_wait(&all_connected))
		started = seconds_now();
	pthread_barrier_wait(&all_connected);
	carry(&link, &client_order, false);
	return NULL;
}

static void drive(char **argv)
{
	static const char *const names[TRANSPORTS] = { "ktls", "user-tls", "tcp", "udp" };
	const size_t count = strtoul(argv[CONNECTIONS], NULL, 10);
	pthread_t threads[MAX_CONNECTIONS];

	if (!count || count > MAX_CONNECTIONS)
		errx(2, "CONNECTIONS must be from 1 to %d", MAX_CONNECTIONS);
	while (strcmp(argv[TRANSPORT], names[client_order.transport]) != 0)
		if (++client_order.transport == TRANSPORTS)
			errx(2, "no transport is named %s", argv[TRANSPORT]);
	client_order.server_receives = !strcmp(argv[DIRECTION], "receive");
	client_order.bytes = strtoull(argv[BYTES], NULL, 10);
	context = tls_settings(NULL, TLS1_3_VERSION, false);

	pthread_barrier_init(&all_connected, NULL, count);
	for (size_t i = 0; i < count; i++)
		require(!pthread_create(&threads[i], NULL, drive_one, (void *)argv), "thread");
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%.9f\n", seconds_now() - started);
}

int main(int argc, char **argv)
{
	make_pattern();
	if (argc == SERVER_ARGUMENTS && !strcmp(argv[ROLE], "server"))
		serve(argv);
	if (argc != CLIENT_ARGUMENTS || strcmp(argv[ROLE], "client") != 0)
		errx(2, "usage: bulk server ADDRESS PORT CERT\n"
			"       bulk client ADDRESS PORT TRANSPORT DIRECTION BYTES CONNECTIONS");
	drive(argv);
	return 0;
}
