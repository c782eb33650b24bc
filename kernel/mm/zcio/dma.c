// SPDX-License-Identifier: GPL-2.0-only
/* Which buffers skip the bounce. Unmapping and syncing them needs no help. */

#include <linux/dma-direct.h>
#include <linux/dma-map-ops.h>
#include <linux/swiotlb.h>
#include <linux/zcio_dma.h>

#include "compat.h"

/* The caller has seen that the span holds the first byte. */
static bool in_pool(phys_addr_t phys, size_t size)
{
	if (zcio_span.has_gaps)
		return zcio_contains(phys, size);
	return size <= PFN_PHYS(zcio_span.first_pfn + zcio_span.pages) - phys;
}

bool __zcio_dma_direct(struct device *dev, phys_addr_t phys, size_t size)
{
	/* A device with a restricted pool may reach nothing else. */
	if (!in_pool(phys, size) || is_swiotlb_for_alloc(dev) ||
	    !dev_is_dma_coherent(dev) ||
	    !zcio_dma_capable(dev, phys_to_dma_unencrypted(dev, phys), size))
		return false;

	zcio_count(ZCIO_DMA_DIRECT, size);
	return true;
}
