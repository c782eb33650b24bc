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

int shmget(key_t key, size_t size, int shmflg)
{
	(void)key;
	(void)shmflg;
	segment_size = size;
	return 1;
}

void *shmat(int shmid, const void *shmaddr, int shmflg)
{
	(void)shmid;
	(void)shmaddr;
	(void)shmflg;
	return mmap(NULL, segment_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int shmdt(const void *shmaddr)
{
	return munmap((void *)shmaddr, segment_size);
}

int shmctl(int shmid, int cmd, struct shmid_ds *buf)
{
	(void)shmid;
	(void)buf;
	errno = EINVAL;
	return cmd == IPC_RMID ? 0 : -1;
}
