# SPDX-License-Identifier: BSD-3-Clause
"""One guest, in terms that both QEMU and libvirt can be given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Optional

from .platforms import ENCRYPTING

QEMU = "qemu-system-x86_64"
# With fast strings, each byte of a copy or a memset would count as one instruction.
TCG_CPU = "max,-erms,-fsrm,-fsrs,-la57"
# Milan's, Genoa's and Turin's. QEMU refuses any other than the host's, and names that.
CBIT = 51
# SMT is allowed. Debugging by the host and migration agents are not.
SNP_POLICY = 0x30000
# SEPT_VE_DISABLE, without which Linux does not boot. Debugging by the host is off.
TDX_ATTRIBUTES = 1 << 28
# The largest that QEMU allows. A merged packet takes up to 45 entries.
RX_RING = 1024
TX_RING = 1024
ROOT_TAG = "root"


class Disk(NamedTuple):
    """A virtio disk. Its format is stated, because a guest could fool a probe."""

    format: str
    path: Path


@dataclass(frozen=True)
class Vm:
    """A guest with one vhost-user network device."""

    name: str
    platform: str
    kernel: Path
    mac: str
    # QEMU listens here and OVS connects.
    socket: Path
    # On `kvm` and `emulated`, the guest bounces its network DMA but its memory is not encrypted.
    confidential: bool = True
    qemu: str = QEMU
    firmware: Optional[Path] = None
    initrd: Optional[Path] = None

    # The kernel's command line is `defaults`, then the platform's words and zcio=, then `append`.
    defaults: str = ""
    zcio: Optional[str] = None
    append: str = ""

    cpu: Optional[str] = None
    cpus: int = 1
    memory_mib: int = 1024
    # With more than one, CPUs and memory are split evenly and there is an SRAT.
    nodes: int = 1
    # In place of anonymous memory. On `snp` and `tdx` it holds only what the guest shares.
    ram_file: Optional[Path] = None

    disks: tuple[Disk, ...] = ()
    # Exported read-only over 9p, as ROOT_TAG.
    root_directory: Optional[Path] = None

    queues: int = 1
    rx_ring: int = RX_RING
    # More properties of the virtio-net device, and more options of the OVS Interface.
    nic: Mapping[str, object] = field(default_factory=dict)
    port: Mapping[str, object] = field(default_factory=dict)
    bridge: str = "br0"

    cbit: int = CBIT
    # Whether SNP's launch measurement covers the kernel, the initrd and the command line.
    kernel_hashes: bool = True
    # The socket of TDX's quote generation service.
    quote_socket: Optional[Path] = None

    # Where the serial console goes, in place of the terminal.
    console: Optional[Path] = None
    # Whether each emulated CPU has a thread of its own.
    threaded: bool = False
    qemu_options: tuple[str, ...] = ()

    @property
    def encrypted(self) -> bool:
        """Whether the hardware protects the guest's memory."""
        return self.platform in ENCRYPTING

    @property
    def cpu_model(self) -> str:
        """The value of QEMU's -cpu."""
        return self.cpu or (TCG_CPU if self.platform == "emulated" else "host")

    @property
    def cmdline(self) -> str:
        """The kernel's whole command line, as it is measured."""
        words = (
            self.defaults,
            "swiotlb=force" if self.confidential and not self.encrypted else "",
            "" if self.zcio is None else f"zcio={self.zcio}",
            self.append,
        )
        return " ".join(filter(None, words))

    @property
    def port_options(self) -> dict[str, object]:
        """The options of its OVS Interface."""
        return {"vhost-server-path": self.socket, **self.port}

    def node_cpus(self, node: int) -> str:
        """Return a node's CPUs, as a range."""
        each = self.cpus // self.nodes
        return f"{node * each}-{(node + 1) * each - 1}"
