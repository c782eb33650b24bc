# SPDX-License-Identifier: BSD-3-Clause
"""What must hold in a running guest. The host reads its memory through the file that backs it."""

import re
import secrets
from collections import Counter
from collections.abc import Iterator
from functools import partial

from bifrost_vm.check.finding import SKIP, Finding, judge

from ..lab.counters import counting, growth, unbounced_share
from ..lab.guest import Guest
from ..lab.process import wait_for
from ..lab.stream import Stream, transfer
from ..lab.switch import Switch

MIB = 1 << 20
SYSFS = "/sys/kernel/mm/zcio"
# With less, a transfer does not count as zero-copy.
ZERO_COPY_SHARE = 0.9
# What Linux lists after "Memory Encryption Features active:".
FEATURES = {"snp": "SEV-SNP", "tdx": "Intel TDX"}
REPORT_IT = "report this as a bug"
CHUNK = 4 * MIB


def _host_finds(guest: Guest, text: bytes, start: int, size: int) -> bool:
    """Search guest physical addresses. Below 2 GiB they are offsets in the file."""
    with guest.ram.open("rb") as ram:
        for offset in range(start, start + size, CHUNK):
            ram.seek(offset)
            if text in ram.read(min(CHUNK + len(text), start + size - offset)):
                return True
    return False


def ping(switch: Switch, arguments: str) -> None:
    """Wait for an answer. ping's own deadline ends early if a busy guest is slow to answer ARP."""
    wait_for("an answer to ping", lambda: switch.run(f"! ping -c 1 {arguments} >&2 || echo yes"))


def encryption(guest: Guest) -> Iterator[Finding]:
    """Ask the guest what protects it."""
    found = re.search("Memory Encryption Features active: *(.*)", guest.run("dmesg"))
    seen = f"the guest reports {found[1] if found else 'no memory encryption'}"
    if guest.machine.encrypted:
        good = found and FEATURES[guest.machine.platform] in found[1]
        yield judge("encryption", good, seen, "use a kernel with SEV-SNP and TDX guest support")
    else:
        yield Finding("encryption", SKIP, seen)


def privacy(guest: Guest) -> Iterator[Finding]:
    """Look for a secret in the guest's memory. With no encryption, the search must find it."""
    # It leaves the guest only as hex.
    script = "head -c 32 /dev/urandom >/tmp/secret; od -An -tx1 -v /tmp/secret"
    secret = bytes.fromhex(guest.run(script))
    found = _host_finds(guest, secret, 0, guest.machine.memory_mib * MIB)
    seen = f"the host {'can' if found else 'cannot'} read a secret in the guest's memory"
    if found and not guest.machine.encrypted:
        yield Finding("privacy", SKIP, f"{seen}, which is not encrypted")
    else:
        yield judge("privacy", guest.machine.encrypted and not found, seen, REPORT_IT)


def conversion(guest: Guest) -> Iterator[Finding]:
    """Check that the host and the guest see the same bytes in the pool."""
    state = guest.run(f"cat {SYSFS}/state {SYSFS}/reason 2>&- || echo the kernel has no ZCIO")
    on = state.split()[0] == "on"
    ranges = guest.read(f"{SYSFS}/ranges") if on else ""
    seen = ranges or ": ".join(state.splitlines())
    yield judge("pool", on, seen, "boot a Bifrost kernel with a valid zcio=")

    # OVS writes the request into a receive buffer. The guest answers only if its checksum holds.
    mark = secrets.token_bytes(16)
    ping(guest.switch, f"-s 1000 -p {mark.hex()} {guest.ipv4}")
    places = re.findall(r"(\d+)M@(\w+)", ranges)
    shared = any(_host_finds(guest, mark, int(at, 16), int(size) * MIB) for size, at in places)
    seen = f"the guest read a packet that the host wrote {'into' if shared else 'outside'} the pool"
    yield judge("conversion", shared, seen, REPORT_IT if on else "give the guest a pool")


def _merged(guest: Guest) -> Counter[str]:
    shown = guest.switch.prpr(guest.port)
    return Counter({name: shown.get(name, 0) for name in ("merged_segments", "merged_packets")})


def _zero_copy(side: str, counts: Counter[str], stream: Stream, direct: float) -> Finding:
    """With too little mapped `direct`, the pool's pages were used but swiotlb copied them."""
    share = counts[f"{side}_zero_copy_bytes"] / stream.size
    seen = f"{min(share, direct, 1):.0%} of {stream.size // MIB} MiB of TLS, which arrived intact"
    good = min(share, direct) >= ZERO_COPY_SHARE
    fix = "see the counters of copied bytes in the report"
    return judge(f"zero-copy-{stream.direction}", good, seen, fix)


def traffic(guest: Guest, size: int) -> Iterator[Finding]:
    """Run a checked TLS transfer each way."""
    stream = Stream("receive", size)
    with counting(guest) as counts, growth(partial(_merged, guest)) as merged:
        transfer(guest, stream)
    yield _zero_copy("rx", counts, stream, unbounced_share(guest))
    segments, packets = merged["merged_segments"], merged["merged_packets"]
    seen = f"OVS merged {segments} segments into {packets} packets"
    yield judge("merging", segments > packets, seen, "see prpr/show in the report")

    stream = Stream("send", size)
    with counting(guest) as counts:
        transfer(guest, stream)
    yield _zero_copy("tx", counts, stream, counts["dma_direct_bytes"] / size)


def kernel_log(guest: Guest) -> Iterator[Finding]:
    """Check that the kernel stayed quiet."""
    first = guest.kernel_reports().partition("\n")[0].strip()
    yield judge("kernel-log", not first, first or "no warning and no oops", REPORT_IT)
