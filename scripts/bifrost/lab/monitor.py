# SPDX-License-Identifier: BSD-3-Clause
"""Who may touch the pool. programs/pool_monitor.c holds a running guest to these lists."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from .machine import Machine
from .plugin import Plugin

# With this variable set, the tests put every guest that has a pool under the monitor.
EVERYWHERE = "BIFROST_MONITOR"
BASE = 256 << 20
# As on SEV-SNP and TDX hardware, a copy is then one string instruction, which loads no byte twice.
FAST_STRINGS = ("-cpu", "max,-la57")

# Each right, in the plugin's order, with patterns for the functions that have it.
RIGHTS = {
    # Its accesses count as its caller's.
    "helper": (
        "_*mem(cpy|set)",
        "clear_page_erms|clear_pages?|kernel_init_pages",
        "skb_copy_bits|skb_copy_datagram_iter|__skb_datagram_iter|(simple)?_copy_to_iter",
        "csum_partial(_ext)?|_*skb_checksum",
        "gcm_zcio_copy_pieces",
    ),
    # It may load a received byte that nobody has loaded since its buffer was posted.
    "reads once": (
        # The driver's copies.
        "zcio_gate|zcio_parse_headers|virtnet_zcio_(append|header)",
        # Copies that take the place of the bytes in the pool.
        "zcio_copy_to_private|__zcio_pull|__pskb_pull_tail|skb_try_coalesce|tcp_collapse",
        # The consumers. tls_decrypt_sg() takes TLS 1.2's nonce.
        "tcp_recvmsg_locked|tcp_zerocopy_receive|tcp_zc_handle_leftover",
        r"aes_gcm_dec_update_\w+|gcm_decrypt_\w+|tls_decrypt_sg",
    ),
    # It may load any received byte, because nothing rests on what it finds.
    "reads freely": (
        "__skb_(gro_)?checksum_complete",
        # It parses a record's header. The cipher authenticates the values that it found.
        "tls_rx_msg_size",
    ),
    # It may load a sent record, which the host is free to change after it (I7).
    "reads records": (
        "copy_and_check|reclaim_skb|reclaim_now",
        "packet_recvmsg|tpacket_rcv|kmp_find|bm_find|nft_payload_eval|bpf_skb_load_bytes",
        "__pskb_pull_tail|skb_segment",
    ),
    "writes records": (
        r"aes_gcm_enc_update_\w+|gcm_encrypt_\w+",
        # In 7.3 the compiler puts the first inside the second, which is its only caller.
        "tls_push_record|bpf_exec_tx_verdict",
    ),
    # Nobody may load what it has stored: zeros, and the copy of a packet that is being sent.
    "writes blindly": ("zcio_share_memory|prep_new_page|post_alloc_hook|__zcio_slots_fill",),
    "posts": ("zcio_ring_alloc",),
    # One call may load up to 15 bytes twice, and keeps one value of each. So does a copy that the
    # compiler has made inline, and the cipher for a last partial block, as tests/cipher traces.
    "overlaps": (r"zcio_gate|virtnet_zcio_append|aes_gcm_dec_update_\w+",),
    "switches tasks": ("__switch_to",),
}
COUNTS = ("loaded", "stored", "forbidden load", "second load", "forbidden store")
VIOLATIONS = COUNTS[2:]

# The compiler adds suffixes such as .isra.0.
_PATTERNS = [re.compile(rf"({'|'.join(each)})(\..*)?") for each in RIGHTS.values()]


def _rights(function: str) -> int:
    return sum(bool(each.fullmatch(function)) << bit for bit, each in enumerate(_PATTERNS))


def suits(machine: Machine) -> bool:
    """Tell whether a guest has one vCPU, and a pool of one range that can be put at BASE."""
    # On one thread, QEMU 10.0 reports the vCPU that translated code as running it, which mixes
    # their stacks. With a thread each, it often aborts during boot.
    if machine.cpus > 1:
        return False
    size = re.fullmatch(r"(\d+)M", machine.zcio or "")
    room = machine.memory_mib * 3 // 4 - (BASE >> 20)
    return bool(size and int(size[1]) <= room and machine.nodes == 1 and not machine.image)


class Monitor:
    """Watches one guest, which must boot `machine`. Its files go in `directory`."""

    def __init__(self, machine: Machine, directory: Path) -> None:
        size = int((machine.zcio or "").removesuffix("M")) << 20
        self._plugin = Plugin(machine, directory, _rights, len(COUNTS))
        placed = replace(
            machine,
            platform="emulated",
            threaded=False,
            zcio=f"{machine.zcio}@{BASE:#x}",
            qemu=(*machine.qemu, *FAST_STRINGS),
        )
        self.machine = self._plugin.added_to(placed, "pool_monitor", f"base={BASE}", f"size={size}")
        self._taken: Counter[str] = Counter()

    def read(self, count: str) -> Counter[str]:
        """Return one of COUNTS for each function, in bytes since boot."""
        return self._plugin.read(COUNTS.index(count))

    def take_violations(self) -> Counter[str]:
        """Return those since the last call, as in "second load by tcp_recvmsg_locked"."""
        found = Counter(
            {
                f"{kind} by {function}": count
                for kind in VIOLATIONS
                for function, count in self.read(kind).items()
            }
        )
        new, self._taken = found - self._taken, found
        return new
