/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_ZCIO_DMA_H
#define _LINUX_ZCIO_DMA_H

#include <linux/dma-mapping.h>
#include <linux/zcio.h>

bool __zcio_dma_direct(struct device *dev, phys_addr_t phys, size_t size);

/* Whether the device is to get the buffer's own address, as a shared one. */
static inline bool zcio_dma_direct(struct device *dev, phys_addr_t phys, size_t size)
{
	return zcio_enabled() && zcio_spans(PHYS_PFN(phys)) &&
	       __zcio_dma_direct(dev, phys, size);
}

#endif /* _LINUX_ZCIO_DMA_H */
