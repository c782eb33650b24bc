/* SPDX-License-Identifier: GPL-2.0-only */
/* What the pool needs that is particular to Linux 7.3. */
#ifndef _MM_ZCIO_COMPAT_H
#define _MM_ZCIO_COMPAT_H

#include <linux/cc_platform.h>
#include <linux/cpufeature.h>
#include <linux/dma-direct.h>

#include "../internal.h"
#include "../page_alloc.h"

/* In an encrypted guest, dma_capable() refuses any address that is not marked shared. */
static inline bool zcio_dma_capable(struct device *dev, dma_addr_t addr, size_t size)
{
	return dma_capable(dev, addr, size, true, DMA_ATTR_CC_SHARED);
}

/*
 * snp_kexec_finish() and tdx_kexec_finish() make private whatever the direct
 * map marks as shared, which is how the pool was shared. They run for a crash
 * kernel too. SEV without SNP, and a paravisor, have no such walk.
 */
static inline bool zcio_kexec_is_safe(void)
{
	return !cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT) ||
	       cc_platform_has(CC_ATTR_GUEST_SEV_SNP) ||
	       cpu_feature_enabled(X86_FEATURE_TDX_GUEST);
}

#endif /* _MM_ZCIO_COMPAT_H */
