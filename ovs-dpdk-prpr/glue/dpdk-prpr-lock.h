/* SPDX-License-Identifier: Apache-2.0 */

#ifndef DPDK_PRPR_LOCK_H
#define DPDK_PRPR_LOCK_H 1

/* PRPR's locks.
 *
 * They are taken in this order: the device's mutex, the mutex in
 * dpdk-prpr-show.c, a port's 'lock', one ring's 'lock', and last the locks in
 * dpdk-prpr-prefetch.c.
 *
 * Clang cannot tie a member to a lock in the same C structure.  Members are
 * therefore marked OVS_GUARDED, which demands some lock, and functions name
 * the exact one with OVS_REQUIRES. */

/* DPDK describes its spinlocks to Clang only on request, so this header must
 * be included before any of DPDK's. */
#if defined(__clang__) && !defined(RTE_ANNOTATE_LOCKS)
#define RTE_ANNOTATE_LOCKS
#endif

#include <rte_spinlock.h>

#include "compiler.h"

/* Tells Clang that 'lock' is held, in a function that is entered from code
 * that Clang cannot follow.  It compiles to nothing. */
static inline void
dpdk_prpr_assume_held(rte_spinlock_t *lock OVS_UNUSED)
    __rte_assert_exclusive_lock(lock)
{
}

#endif /* dpdk-prpr-lock.h */
