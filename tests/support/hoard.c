// SPDX-License-Identifier: BSD-3-Clause
/*
 * A DPDK plug-in that empties a mempool inside ovs-vswitchd.
 *
 * It answers datagrams on the socket "hoard" in OVS's run directory. "LEFT POOL" takes all but that
 * many of a pool's mbufs, and may be repeated for the same pool. "back" returns them.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_mempool.h>

static struct rte_mempool *pool;
static uint32_t cache_size;
static void **taken;
static unsigned int n_taken;

static void choose(const char *name)
{
	pool = rte_mempool_lookup(name);
	taken = pool ? (void **)calloc(pool->size, sizeof(*taken)) : NULL;
	if (!taken)
		errx(1, "hoard: cannot empty %s", name);
	/* Only its own thread may empty a cache. This puts the caches out of use instead. */
	cache_size = pool->cache_size;
	pool->cache_size = 0;
}

static void take(const char *name, unsigned long left)
{
	if (!taken)
		choose(name);
	while (rte_mempool_avail_count(pool) > left && !rte_mempool_get(pool, &taken[n_taken]))
		n_taken++;
}

static void give_back(void)
{
	rte_mempool_put_bulk(pool, taken, n_taken);
	pool->cache_size = cache_size;
	free((void *)taken);
	taken = NULL;
	n_taken = 0;
}

static void *serve(void *unused)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/hoard", getenv("OVS_RUNDIR"));
	/* OVS may have been restarted. */
	unlink(address.sun_path);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", address.sun_path);
	for (;;) {
		char request[64] = "", *name;
		socklen_t size = sizeof(address);
		unsigned long left;

		if (recvfrom(fd, request, sizeof(request) - 1, 0, (struct sockaddr *)&address, &size) < 0)
			continue;
		left = strtoul(request, &name, 10);
		if (name == request)
			give_back();
		else
			take(name + 1, left);
		sendto(fd, "done", 4, 0, (struct sockaddr *)&address, size);
	}
	return unused;
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, serve, NULL))
		errx(1, "hoard: cannot start a thread");
}
