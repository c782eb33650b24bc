/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection that carries a known pattern, with or without TLS. Any failure ends the program. */
#ifndef LINK_H
#define LINK_H

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
	CHUNK = 256 * 1024,
	/* Odd, so that a lost, repeated or swapped record cannot match. */
	PERIOD = 1024 * 1024 + 1,
	CONNECT_TRIES = 6000,
	CONNECT_PAUSE_US = 50 * 1000,
};

struct link {
	int fd;
	/* NULL for plain TCP. */
	SSL *tls;
};

/* Byte n of a stream is pattern[n % PERIOD]. The tail repeats the start. */
static unsigned char pattern[PERIOD + CHUNK];

static inline void make_pattern(void)
{
	uint32_t state = 1;

	for (size_t i = 0; i < PERIOD; i++) {
		state = state * 1664525U + 1013904223U;
		pattern[i] = (unsigned char)(state >> 24);
	}
	memcpy(pattern + PERIOD, pattern, CHUNK);
}

static inline void require(bool ok, const char *what)
{
	if (!ok) {
		ERR_print_errors_fp(stderr);
		err(1, "%s", what);
	}
}

static inline double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void set_option(int fd, int level, int name, int value)
{
	require(!setsockopt(fd, level, name, &value, sizeof(value)), "setsockopt");
}

/* Returns a TCP socket: a server's listens, and a client's is connected. */
static inline int open_socket(bool server, const char *address, const char *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST };
	struct addrinfo *place;
	int fd;

	require(!getaddrinfo(address, port, &hints, &place), "address");
	fd = socket(place->ai_family, SOCK_STREAM, 0);
	require(fd >= 0, "socket");
	if (server) {
		set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
		require(!bind(fd, place->ai_addr, place->ai_addrlen) && !listen(fd, SOMAXCONN),
			"listen");
	} else {
		/* The server may still be starting. */
		for (int tries = 0; connect(fd, place->ai_addr, place->ai_addrlen); tries++) {
			require(errno == ECONNREFUSED && tries < CONNECT_TRIES, "connect");
			usleep(CONNECT_PAUSE_US);
		}
	}
	freeaddrinfo(place);
	return fd;
}

/* A server's settings have @cert, and a client's have NULL. */
static inline SSL_CTX *tls_settings(const char *cert, int protocol, bool aes_256)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());

	require(context && SSL_CTX_set_min_proto_version(context, protocol) &&
		SSL_CTX_set_max_proto_version(context, protocol) &&
		SSL_CTX_set_ciphersuites(context, aes_256 ? "TLS_AES_256_GCM_SHA384" :
							    "TLS_AES_128_GCM_SHA256") &&
		SSL_CTX_set_cipher_list(context, aes_256 ? "ECDHE-ECDSA-AES256-GCM-SHA384" :
							   "ECDHE-ECDSA-AES128-GCM-SHA256"),
		"TLS settings");
	if (cert)
		require(SSL_CTX_use_certificate_file(context, cert, SSL_FILETYPE_PEM) == 1 &&
			SSL_CTX_use_PrivateKey_file(context, cert, SSL_FILETYPE_PEM) == 1, cert);
	return context;
}

static inline void link_handshake(struct link *link, SSL_CTX *context, bool server, bool ktls)
{
	link->tls = SSL_new(context);
	require(link->tls && SSL_set_fd(link->tls, link->fd), "SSL_new");
	if (ktls)
		SSL_set_options(link->tls, SSL_OP_ENABLE_KTLS);
	require((server ? SSL_accept(link->tls) : SSL_connect(link->tls)) == 1, "handshake");
}

static inline void link_close(const struct link *link)
{
	SSL_free(link->tls);
	close(link->fd);
}

static inline size_t next_size(size_t done, size_t total, size_t most)
{
	return total - done < most ? total - done : most;
}

static inline void link_write(const struct link *link, const void *data, size_t size)
{
	require((link->tls ? SSL_write(link->tls, data, (int)size) :
			     send(link->fd, data, size, MSG_NOSIGNAL)) == (ssize_t)size, "send");
}

/* Returns at least one byte. */
static inline size_t link_read(const struct link *link, void *data, size_t size)
{
	const ssize_t got = link->tls ? SSL_read(link->tls, data, (int)size) :
					recv(link->fd, data, size, 0);

	require(got > 0, "receive");
	return (size_t)got;
}

static inline void check_pattern(const void *data, size_t size, size_t offset)
{
	if (memcmp(data, pattern + offset % PERIOD, size) != 0)
		errx(1, "wrong data after byte %zu", offset);
}

static inline void send_pattern(const struct link *link, size_t total)
{
	for (size_t done = 0; done < total; done += CHUNK)
		link_write(link, pattern + done % PERIOD, next_size(done, total, CHUNK));
}

static inline void receive_pattern(const struct link *link, size_t total)
{
	static _Thread_local unsigned char buffer[CHUNK];

	for (size_t done = 0; done < total;) {
		const size_t got = link_read(link, buffer, next_size(done, total, CHUNK));

		check_pattern(buffer, got, done);
		done += got;
	}
}

/* One byte of the pattern passes from one end to the other. */
static inline void signal_step(const struct link *link, bool sender)
{
	if (sender)
		send_pattern(link, 1);
	else
		receive_pattern(link, 1);
}

#endif
