// SPDX-License-Identifier: BSD-3-Clause
/*
 * A TCG plugin that counts every guest instruction by the function that holds it.
 *
 *   -icount ... -plugin profile_plugin,functions=FILE,counts=FILE
 *
 * The first file is an array of struct function, in order of address, and the first address is
 * zero. The second has a 64-bit count for each, which the plugin keeps up to date. A helper, such
 * as memcpy(), has no count of its own: its instructions go to the function that ran before it.
 *
 * It needs -icount. That puts all vCPUs on one thread, and stops QEMU from repeating a string
 * instruction within a block, uncounted. QEMU's inline counters would be faster than a call for
 * each block, but in 10.0 they crash when a second vCPU runs on that thread.
 */
#include <err.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Debian has no header for QEMU's plugin interface. QEMU checks the version that we declare. */
struct qemu_block;
enum qemu_registers { NO_REGISTERS };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct qemu_block *));
/* Its last argument, which @call gets back, is a pointer that QEMU never follows. */
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block,
					  void (*call)(unsigned int, uintptr_t),
					  enum qemu_registers use, uintptr_t data);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *block);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);

int qemu_plugin_version = 4;

/* A block is described by its function's index, shifted up, and its length in instructions. */
enum { LENGTH_BITS = 16 };

struct function {
	uint64_t address;
	uint64_t is_helper;
};

static const struct function *functions;
static size_t function_count;
static uint64_t *counts;
/* The last function that was not a helper. */
static size_t last;

static size_t function_at(uint64_t address)
{
	size_t low = 0, high = function_count;

	while (high - low > 1) {
		const size_t middle = (low + high) / 2;

		if (functions[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static void count_helper(__attribute__((unused)) unsigned int vcpu, uintptr_t block)
{
	counts[last] += (uint16_t)block;
}

static void count_own(unsigned int vcpu, uintptr_t block)
{
	last = block >> LENGTH_BITS;
	count_helper(vcpu, block);
}

static void translate(__attribute__((unused)) uint64_t id, struct qemu_block *block)
{
	const size_t function = function_at(qemu_plugin_tb_vaddr(block));

	qemu_plugin_register_vcpu_tb_exec_cb(block,
					     functions[function].is_helper ? count_helper : count_own,
					     NO_REGISTERS,
					     function << LENGTH_BITS | qemu_plugin_tb_n_insns(block));
}

/* Maps the file that an option names. */
static void *map_option(int argc, char **argv, const char *prefix, size_t *size)
{
	struct stat status;
	void *bytes;
	int file = -1;

	for (int i = 0; i < argc && file < 0; i++)
		if (!strncmp(argv[i], prefix, strlen(prefix)))
			file = open(argv[i] + strlen(prefix), O_RDWR | O_CLOEXEC);
	if (file < 0 || fstat(file, &status))
		err(1, "profile: %s", prefix);
	*size = status.st_size;
	bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (bytes == MAP_FAILED)
		err(1, "profile: %s", prefix);
	close(file);
	return bytes;
}

int qemu_plugin_install(uint64_t id, __attribute__((unused)) const void *info, int argc, char **argv)
{
	size_t size;

	functions = map_option(argc, argv, "functions=", &size);
	function_count = size / sizeof(*functions);
	counts = map_option(argc, argv, "counts=", &size);
	if (size != function_count * sizeof(*counts))
		errx(1, "profile: there must be one count for each function");
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
