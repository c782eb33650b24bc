// SPDX-License-Identifier: BSD-3-Clause
/*
 * The guest's end of the PRPR tests.
 *
 *   guest echo PORT      Echoes one TCP connection.
 *   guest exchange HEX   Sends a frame. Prints in hex each rule frame that arrives, up to an ACK.
 */
#include <err.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RULE_ETHERTYPE = 0x88b5, AT_OPERATION = 19, ACK = 4, PATIENCE_MS = 3000 };

static unsigned char buffer[1 << 16];

static void echo(uint16_t port)
{
	const struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };
	const int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	ssize_t size;
	int fd;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    bind(listener, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, 1))
		err(1, "listen");
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(1, "accept");
	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		if (write(fd, buffer, (size_t)size) != size)
			err(1, "write");
}

static void exchange(const char *hex)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET,
					     .sll_protocol = htons(RULE_ETHERTYPE),
					     .sll_ifindex = (int)if_nametoindex("eth0") };
	struct pollfd raw = { .fd = socket(AF_PACKET, SOCK_RAW, 0), .events = POLLIN };
	ssize_t size = 0;

	for (; hex[0] && hex[1] && size < (ssize_t)sizeof(buffer); hex += 2)
		buffer[size++] = (unsigned char)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	if (raw.fd < 0 || bind(raw.fd, (const struct sockaddr *)&address, sizeof(address)) ||
	    write(raw.fd, buffer, (size_t)size) != size)
		err(1, "send");
	while (poll(&raw, 1, PATIENCE_MS) > 0) {
		size = read(raw.fd, buffer, sizeof(buffer));
		for (ssize_t i = 0; i < size; i++)
			printf("%02x", buffer[i]);
		putchar('\n');
		if (size > AT_OPERATION && buffer[AT_OPERATION] == ACK)
			return;
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "echo"))
		echo((uint16_t)strtoul(argv[2], NULL, 10));
	else if (argc == 3 && !strcmp(argv[1], "exchange"))
		exchange(argv[2]);
	else
		errx(2, "usage: guest echo PORT | guest exchange HEX");
	return 0;
}
