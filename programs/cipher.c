// SPDX-License-Identifier: BSD-3-Clause
/*
 * Time Linux's AES-GCM assembly on full TLS records, with and without swiotlb's copies.
 *
 *   cipher STOCK PATCHED NAME FAMILY enc|dec KEY_BYTES LENGTH_AT RECORDS ROUNDS
 *
 * STOCK and PATCHED are libraries. LENGTH_AT is where their key structure has the key's length.
 * Each kind of buffer is a ring of RECORDS. Each round prints three figures in TSC cycles per
 * byte: stock alone, stock with the copies, and patched alone.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

enum { STOCK = 1, PATCHED, NAME, FAMILY, DIRECTION, KEY_BYTES, LENGTH_AT, RECORDS, ROUNDS, END };
enum { LINE = 64, PAGE = 4096, RECORD = 16384, AAD = 5, TAG = 16 };
/* Short, so that most rounds are not preempted. */
enum { RECORDS_PER_ROUND = 64 };

/* Large enough for any of the kernel's key structures. */
struct key {
	_Alignas(64) uint8_t bytes[1024];
};

/* Both ciphers use it, since its address alone can change their speed by 4%. */
static struct key shared_key;

struct cipher {
	void (*aad)(const struct key *key, uint8_t *ghash, const uint8_t *aad, int size);
	void (*update)(const struct key *key, const uint32_t *counter, uint8_t *ghash,
		       const uint8_t *source, uint8_t *output, int size);
	/* Encryption ignores the tag. */
	void (*final)(const struct key *key, const uint32_t *counter, uint8_t *ghash,
		      uint64_t aad_size, uint64_t size, const uint8_t *tag, int tag_size);
};

struct rings {
	size_t records, next;
	uint8_t *application, *socket, *shared;
};

static void *find(void *library, const char *prefix, const char *step, const char *suffix)
{
	char name[128];
	void *function;

	snprintf(name, sizeof(name), "aes_gcm_%s%s_%s", prefix, step, suffix);
	function = dlsym(library, name);
	if (!function)
		errx(1, "%s", dlerror());
	return function;
}

static void load(struct cipher *cipher, const char *path, char **argv)
{
	void *library = dlopen(path, RTLD_NOW);
	const uint32_t key_bytes = (uint32_t)strtoul(argv[KEY_BYTES], NULL, 10);
	const size_t length_at = strtoul(argv[LENGTH_AT], NULL, 10);
	void (*precompute)(struct key *key);

	if (!library)
		errx(1, "%s", dlerror());
	if (length_at > sizeof(shared_key) - sizeof(key_bytes))
		errx(2, "LENGTH_AT is outside the key");
	precompute = find(library, "", "precompute", argv[NAME]);
	cipher->aad = find(library, "aad", "_update", argv[FAMILY]);
	cipher->update = find(library, argv[DIRECTION], "_update", argv[NAME]);
	cipher->final = find(library, argv[DIRECTION], "_final", argv[FAMILY]);
	/* The code is constant-time, so any round keys will do. */
	memset(&shared_key, 0x5a, sizeof(shared_key));
	memcpy(shared_key.bytes + length_at, &key_bytes, sizeof(key_bytes));
	precompute(&shared_key);
}

static uint8_t *ring(size_t records)
{
	uint8_t *memory = aligned_alloc(PAGE, records * RECORD);

	if (!memory)
		err(1, "%zu records", records);
	return memset(memory, 0xa5, records * RECORD);
}

/* Linux's memcpy(), on a CPU with FSRM. */
static void bounce(void *to, const void *from)
{
	size_t size = RECORD;

	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void crypt_record(const struct cipher *cipher, const uint8_t *source, uint8_t *output)
{
	static const uint8_t header[AAD], tag[TAG];
	const uint32_t counter[4] = { 2 };
	uint8_t ghash[TAG] = { 0 };

	cipher->aad(&shared_key, ghash, header, AAD);
	cipher->update(&shared_key, counter, ghash, source, output, RECORD);
	cipher->final(&shared_key, counter, ghash, AAD, RECORD, tag, TAG);
}

/* Move the next record between the application and shared memory. */
static void transfer(const struct cipher *cipher, struct rings *rings, bool send, bool bounced)
{
	const size_t now = rings->next * RECORD;
	const size_t later = (rings->next + rings->records / 2) % rings->records * RECORD;
	uint8_t *ciphertext = bounced ? rings->socket : rings->shared;

	rings->next = (rings->next + 1) % rings->records;
	if (send) {
		crypt_record(cipher, rings->application + now, ciphertext + now);
		if (bounced)
			bounce(rings->shared + now, ciphertext + now);
		return;
	}
	if (bounced) {
#ifndef BUFFERS_STAY_MAPPED
		/* swiotlb also copies a receive buffer when it is mapped. */
		bounce(rings->shared + later, ciphertext + later);
#else
		(void)later;
#endif
		bounce(ciphertext + now, rings->shared + now);
	}
	crypt_record(cipher, ciphertext + now, rings->application + now);
}

static double cycles_per_byte(const struct cipher *cipher, struct rings *rings, bool send,
			      bool bounced)
{
	const uint64_t start = __rdtsc();

	for (int i = 0; i < RECORDS_PER_ROUND; i++)
		transfer(cipher, rings, send, bounced);
	return (double)(__rdtsc() - start) / RECORDS_PER_ROUND / RECORD;
}

static void time_round(const struct cipher ciphers[2], struct rings *rings, bool send,
		       unsigned long round)
{
	/* The stack's offset in its page matters too, so the rounds go through them all. */
	uint8_t padding[1 + round * LINE % PAGE];
	/* An order with no period, so that neither keeps to its own parts of the rings. */
	const int first = __builtin_parityl(round);
	double bounced, alone[2];

	__asm__ volatile("" : : "r"(padding) : "memory");
	bounced = cycles_per_byte(&ciphers[0], rings, send, true);
	/* The copies affect what follows them, so let that pass. */
	cycles_per_byte(&ciphers[0], rings, send, false);
	alone[first] = cycles_per_byte(&ciphers[first], rings, send, false);
	alone[!first] = cycles_per_byte(&ciphers[!first], rings, send, false);
	printf("%f %f %f\n", alone[0], bounced, alone[1]);
}

int main(int argc, char **argv)
{
	static struct cipher ciphers[2];
	static struct rings rings;
	bool send;

	if (argc != END)
		errx(2, "usage: cipher STOCK PATCHED NAME FAMILY enc|dec KEY_BYTES LENGTH_AT "
			"RECORDS ROUNDS");
	send = !strcmp(argv[DIRECTION], "enc");
	load(&ciphers[0], argv[STOCK], argv);
	load(&ciphers[1], argv[PATCHED], argv);
	rings.records = strtoul(argv[RECORDS], NULL, 10);
	if (!rings.records)
		errx(2, "RECORDS must be positive");
	rings.application = ring(rings.records);
	rings.socket = ring(rings.records);
	rings.shared = ring(rings.records);

	for (unsigned long round = strtoul(argv[ROUNDS], NULL, 10); round > 0; round--)
		time_round(ciphers, &rings, send, round);
	return 0;
}
