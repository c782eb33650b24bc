/* SPDX-License-Identifier: GPL-2.0-only */
/* What the pool needs that is particular to Linux 6.12. */
#ifndef _MM_ZCIO_COMPAT_H
#define _MM_ZCIO_COMPAT_H

#include <linux/cpufeature.h>
#include <linux/dma-direct.h>

#include "../internal.h"

static inline bool zcio_dma_capable(struct device *dev, dma_addr_t addr, size_t size)
{
	return dma_capable(dev, addr, size, true);
}

/* Only on TDX does Linux make shared memory private again before a kexec. */
static inline bool zcio_kexec_is_safe(void)
{
	return cpu_feature_enabled(X86_FEATURE_TDX_GUEST);
}

#endif /* _MM_ZCIO_COMPAT_H */
