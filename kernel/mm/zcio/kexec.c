// SPDX-License-Identifier: GPL-2.0-only
/* Refuse a kexec that would turn the pool into ordinary memory (I1). */

#define pr_fmt(fmt) "zcio: " fmt

#include "compat.h"
#include "internal.h"

/*
 * The next kernel would take the pool for private memory, and a crash kernel
 * would read it as such.
 */
bool zcio_forbids_kexec(void)
{
	if (!zcio_nr_ranges || zcio_kexec_is_safe())
		return false;

	pr_notice_ratelimited("kexec is refused while memory is shared with the host\n");
	return true;
}
