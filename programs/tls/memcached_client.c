// SPDX-License-Identifier: BSD-3-Clause
/*
 * Load for memcached over TLS, where memtier_benchmark is missing.
 *
 *   memcached_client ADDRESS PORT VALUE_BYTES REQUESTS CONNECTIONS
 *
 * Each connection makes REQUESTS requests, one at a time: it sets a key of its own, gets it, and
 * so on. Every reply is checked. It prints the seconds that the requests took, and their latency
 * at p50 and p99.
 */
#include <pthread.h>

#include "link.h"

enum { ADDRESS = 1, PORT, VALUE_BYTES, REQUESTS, CONNECTIONS, ARGUMENTS };
enum { MAX_CONNECTIONS = 64, LINE = 128 };

struct message {
	char *bytes;
	size_t size;
};

struct client {
	pthread_t thread;
	size_t number;
	double *latencies;
};

static char **arguments;
static size_t value_bytes, requests;
static SSL_CTX *context;
static pthread_barrier_t all_connected;
static double started;

/* Returns @head, the first @size bytes of the pattern, and @tail. */
static struct message compose(const char *head, size_t size, const char *tail)
{
	struct message message = { .size = strlen(head) + size + strlen(tail) };

	message.bytes = malloc(message.size + 1);
	require(message.bytes, "memory");
	stpcpy(mempcpy(stpcpy(message.bytes, head), pattern, size), tail);
	return message;
}

static void expect(const struct link *link, struct message reply)
{
	char buffer[SSL3_RT_MAX_PLAIN_LENGTH];

	for (size_t done = 0; done < reply.size;) {
		const size_t got = link_read(link, buffer, next_size(done, reply.size, sizeof(buffer)));

		if (memcmp(buffer, reply.bytes + done, got) != 0)
			errx(1, "wrong reply after byte %zu: %.*s", done,
			     done ? 0 : (int)next_size(0, got, LINE), buffer);
		done += got;
	}
}

static void *drive(void *data)
{
	const struct client *client = data;
	struct link link = { .fd = open_socket(false, arguments[ADDRESS], arguments[PORT]) };
	struct message request[2], reply[2];
	char line[LINE];

	snprintf(line, LINE, "set %zu-%zu 0 0 %zu\r\n", value_bytes, client->number, value_bytes);
	request[0] = compose(line, value_bytes, "\r\n");
	reply[0] = compose("STORED", 0, "\r\n");
	snprintf(line, LINE, "get %zu-%zu", value_bytes, client->number);
	request[1] = compose(line, 0, "\r\n");
	snprintf(line, LINE, "VALUE %zu-%zu 0 %zu\r\n", value_bytes, client->number, value_bytes);
	reply[1] = compose(line, value_bytes, "\r\nEND\r\n");

	set_option(link.fd, IPPROTO_TCP, TCP_NODELAY, 1);
	link_handshake(&link, context, false, false);
	if (pthread_barrier_wait(&all_connected))
		started = seconds_now();
	pthread_barrier_wait(&all_connected);
	for (size_t i = 0; i < requests; i++) {
		const double start = seconds_now();

		link_write(&link, request[i % 2].bytes, request[i % 2].size);
		expect(&link, reply[i % 2]);
		client->latencies[i] = seconds_now() - start;
	}
	link_close(&link);
	for (size_t i = 0; i < 2; i++) {
		free(request[i].bytes);
		free(reply[i].bytes);
	}
	return NULL;
}

static int compare(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	struct client clients[MAX_CONNECTIONS];
	double *latencies, seconds;
	size_t count, total;

	if (argc != ARGUMENTS)
		errx(2, "usage: memcached_client ADDRESS PORT VALUE_BYTES REQUESTS CONNECTIONS");
	arguments = argv;
	value_bytes = strtoul(argv[VALUE_BYTES], NULL, 10);
	requests = strtoul(argv[REQUESTS], NULL, 10);
	count = strtoul(argv[CONNECTIONS], NULL, 10);
	if (value_bytes > PERIOD || !requests || requests > INT32_MAX || !count ||
	    count > MAX_CONNECTIONS)
		errx(2, "the limits are %d bytes and %d connections", PERIOD, MAX_CONNECTIONS);
	total = count * requests;
	latencies = calloc(total, sizeof(*latencies));
	require(latencies, "memory");
	make_pattern();
	context = tls_settings(NULL, TLS1_3_VERSION, false);

	pthread_barrier_init(&all_connected, NULL, count);
	for (size_t i = 0; i < count; i++) {
		clients[i] = (struct client){ .number = i, .latencies = latencies + i * requests };
		require(!pthread_create(&clients[i].thread, NULL, drive, &clients[i]), "thread");
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(clients[i].thread, NULL);
	seconds = seconds_now() - started;
	qsort(latencies, total, sizeof(*latencies), compare);
	printf("%.9f %.9f %.9f\n", seconds, latencies[total / 2], latencies[total * 99 / 100]);
	free(latencies);
	return 0;
}
