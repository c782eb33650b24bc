// SPDX-License-Identifier: BSD-3-Clause
/* Preloaded into a program, it keeps that from setting a socket's receive timeout. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	if (level == SOL_SOCKET && optname == SO_RCVTIMEO)
		return 0;
	return (int)syscall(SYS_setsockopt, fd, level, optname, optval, optlen);
}
