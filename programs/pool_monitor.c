// SPDX-License-Identifier: BSD-3-Clause
/*
 * A TCG plugin that judges every load and store that the guest makes in its pool.
 *
 *   -plugin pool_monitor,functions=FILE,counts=FILE,base=ADDRESS,size=BYTES
 *
 * It goes by physical address, so no mapping hides an access. It keeps a state for each byte of
 * the pool, and a stack of calls for each task, so that a copy is blamed on memcpy()'s caller.
 * scripts/bifrost/lab/monitor.py gives each function its rights, and says why it allows one vCPU.
 */
#include <stdlib.h>

#include "qemu_plugin.h"

int qemu_plugin_version = QEMU_PLUGIN_VERSION;

/* A function's flags, and its counts, which are of bytes. monitor.py has the same lists. */
enum right {
	HELPER = 1 << 0,
	READS_ONCE = 1 << 1,
	READS_FREELY = 1 << 2,
	READS_RECORDS = 1 << 3,
	WRITES_RECORDS = 1 << 4,
	WRITES_BLINDLY = 1 << 5,
	POSTS = 1 << 6,
	OVERLAPS = 1 << 7,
	SWITCHES_TASKS = 1 << 8,
};

enum count { LOADED, STORED, FORBIDDEN_LOAD, SECOND_LOAD, FORBIDDEN_STORE, COUNTS };

/* Nobody may load a CLOSED byte. A receive buffer is FRESH from its posting to its first load. */
enum state { CLOSED, FRESH, USED, RECORD };

enum { MOST_VCPUS = 64, DEEPEST_HELPERS = 8, LONGEST_INSTRUCTION = 15, MOST_OVERLAP = 15 };

/* A call is found by the address of its return address. This covers 1 GiB of direct map. */
#define FRAMES (1UL << 27)

struct frame {
	uint32_t caller;
	uint32_t outer;
	/* Bytes that the function which was called has loaded for a second time. */
	uint32_t overlap;
};

struct vcpu {
	uint32_t frame;
	/* The load of a string instruction whose store has yet to succeed. */
	uint64_t moving;
	struct qemu_register *result[2];
};

static struct table table;
static uint64_t base, size;
static uint8_t *states;
static struct frame *frames;
static struct vcpu vcpus[MOST_VCPUS];

static size_t blame(unsigned int vcpu, size_t function)
{
	uint32_t frame = vcpus[vcpu].frame;

	for (int i = 0; i < DEEPEST_HELPERS && table.functions[function].flags & HELPER; i++) {
		function = frames[frame].caller;
		frame = frames[frame].outer;
	}
	return function;
}

static enum count judge_load(uint8_t *state, uint64_t rights, struct frame *call)
{
	if (*state == RECORD)
		return rights & READS_RECORDS ? LOADED : FORBIDDEN_LOAD;
	if (*state == CLOSED || !(rights & (READS_ONCE | READS_FREELY)))
		return FORBIDDEN_LOAD;
	if (rights & READS_FREELY)
		return LOADED;
	if (*state == USED && (!(rights & OVERLAPS) || ++call->overlap > MOST_OVERLAP))
		return SECOND_LOAD;
	*state = USED;
	return LOADED;
}

static enum count judge_store(uint8_t *state, uint64_t rights)
{
	if (!(rights & (WRITES_RECORDS | WRITES_BLINDLY)))
		return FORBIDDEN_STORE;
	*state = rights & WRITES_RECORDS ? RECORD : CLOSED;
	return STORED;
}

static void judge(unsigned int vcpu, size_t function, uint64_t start, uint32_t access, bool store)
{
	const uint64_t end = start + (1U << qemu_plugin_mem_size_shift(access));

	if (end <= base || start >= base + size)
		return;

	function = blame(vcpu, function);
	for (uint64_t at = start < base ? base : start; at < end && at < base + size; at++) {
		const uint64_t rights = table.functions[function].flags;
		uint8_t *state = &states[at - base];
		const enum count verdict = store ? judge_store(state, rights) :
					   judge_load(state, rights, &frames[vcpus[vcpu].frame]);

		table.counts[function * COUNTS + verdict]++;
	}
}

static uint64_t physical(uint32_t access, uint64_t address)
{
	return qemu_plugin_hwaddr_phys_addr(qemu_plugin_get_hwaddr(access, address));
}

static void on_access(unsigned int vcpu, uint32_t access, uint64_t address, uintptr_t function)
{
	judge(vcpu, function, physical(access, address), access, qemu_plugin_mem_is_store(access));
}

/* If its store faults, the instruction starts again, and the first value has gone nowhere. */
static void on_move(unsigned int vcpu, uint32_t access, uint64_t address, uintptr_t function)
{
	if (!qemu_plugin_mem_is_store(access)) {
		vcpus[vcpu].moving = physical(access, address);
		return;
	}
	judge(vcpu, function, vcpus[vcpu].moving, access, false);
	on_access(vcpu, access, address, function);
}

static void on_call(unsigned int vcpu, uint32_t access, uint64_t address, uintptr_t function)
{
	const uint32_t frame = address / 8 % FRAMES;

	on_access(vcpu, access, address, function);
	if (qemu_plugin_mem_is_store(access)) {
		frames[frame] = (struct frame){ function, vcpus[vcpu].frame, 0 };
		vcpus[vcpu].frame = frame;
	}
}

/* Only a switch of tasks goes by the address, because interrupt entry moves its own. */
static void on_return(unsigned int vcpu, uint32_t access, uint64_t address, uintptr_t function)
{
	on_access(vcpu, access, address, function);
	if (table.functions[function].flags & SWITCHES_TASKS)
		vcpus[vcpu].frame = address / 8 % FRAMES;
	vcpus[vcpu].frame = frames[vcpus[vcpu].frame].outer;
}

/* The function returns a buffer's address in the direct map, and its size. */
static void on_post(unsigned int vcpu, __attribute__((unused)) uintptr_t data)
{
	static const uint64_t direct_map = 0xffff888000000000;
	struct qemu_array *bytes = g_byte_array_new();
	uint64_t result[2], offset;

	for (int i = 0; i < 2; i++)
		qemu_plugin_read_register(vcpus[vcpu].result[i], bytes);
	if (bytes->count != sizeof(result))
		errx(1, "pool_monitor: cannot read the registers");
	memcpy(result, bytes->items, sizeof(result));
	g_byte_array_unref(bytes);

	offset = result[0] - direct_map - base;
	if (offset < size && (uint32_t)result[1] <= size - offset)
		memset(states + offset, FRESH, (uint32_t)result[1]);
}

static void watch(struct qemu_instruction *instruction)
{
	const uint64_t address = qemu_plugin_insn_vaddr(instruction);
	const size_t function = function_at(&table, address);
	void (*call)(unsigned int, uint32_t, uint64_t, uintptr_t) = on_access;
	uint8_t code[LONGEST_INSTRUCTION + 2] = { 0 };
	const uint8_t *opcode = code;

	qemu_plugin_insn_data(instruction, code, LONGEST_INSTRUCTION);
	/* These prefixes are REX, REP, the operand size, and CS as padding. */
	while ((*opcode & 0xf0) == 0x40 || *opcode == 0xf3 || *opcode == 0x66 || *opcode == 0x2e)
		opcode++;

	/* User space, whose function is the first, has no rights, and so needs no stack. */
	if (function && (*opcode == 0xa4 || *opcode == 0xa5))
		call = on_move;
	else if (function && (*opcode == 0xe8 || (*opcode == 0xff && (opcode[1] >> 3 & 7) == 2)))
		call = on_call;
	else if (function && *opcode == 0xc3)
		call = on_return;

	qemu_plugin_register_vcpu_mem_cb(instruction, call, NO_REGISTERS, LOADS_AND_STORES, function);
	if (call == on_return && table.functions[function].flags & POSTS)
		qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_post, READS_REGISTERS, 0);
}

static void translate(__attribute__((unused)) uint64_t id, struct qemu_block *block)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++)
		watch(qemu_plugin_tb_get_insn(block, i));
}

static void start_vcpu(__attribute__((unused)) uint64_t id, unsigned int vcpu)
{
	static const char *const wanted[] = { "rax", "rdx" };
	const struct qemu_array *list = qemu_plugin_get_registers();
	const struct qemu_register_name *registers = list->items;

	if (vcpu >= MOST_VCPUS)
		errx(1, "pool_monitor: there may be at most %d vCPUs", MOST_VCPUS);
	for (unsigned int i = 0; i < list->count; i++)
		for (int j = 0; j < 2; j++)
			if (!strcmp(registers[i].name, wanted[j]))
				vcpus[vcpu].result[j] = registers[i].handle;
}

int qemu_plugin_install(uint64_t id, __attribute__((unused)) const void *info, int argc, char **argv)
{
	table = open_table(argc, argv, COUNTS);
	base = strtoull(option(argc, argv, "base="), NULL, 0);
	size = strtoull(option(argc, argv, "size="), NULL, 0);
	states = calloc(size, 1);
	frames = mmap(NULL, FRAMES * sizeof(*frames), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (!states || frames == MAP_FAILED)
		err(1, "pool_monitor");

	qemu_plugin_register_vcpu_init_cb(id, start_vcpu);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
