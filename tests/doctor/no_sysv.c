// SPDX-License-Identifier: BSD-3-Clause
/*
 * The lab's kernel has no System V IPC. PostgreSQL wants one small segment, only
 * to notice an earlier instance of itself, so an anonymous mapping stands in.
 */

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/shm.h>

static size_t segment_size;

int shmget(key_t, size_t size, int)
{
	segment_size = size;
	return 1;
}

void *shmat(int, const void *, int)
{
	return mmap(NULL, segment_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int shmdt(const void *address)
{
	return munmap((void *)address, segment_size);
}

int shmctl(int, int command, struct shmid_ds *)
{
	errno = EINVAL;
	return command == IPC_RMID ? 0 : -1;
}
