# SPDX-License-Identifier: BSD-3-Clause
"""What an OVMF image can boot, and how. An image does not state its release."""

import lzma
import re
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from uuid import UUID

KERNEL_HASHES = "kernel-hashes"
FEATURES = {
    UUID("dc886566-984a-4798-a75e-5585a7bf67cc"): "snp",
    UUID("e47a6535-984a-4798-865e-4685a7bf8ec2"): "tdx",
    UUID("7255371f-3a3b-4b04-927b-1da6efa8d454"): KERNEL_HASHES,
}
# QEMU looks for this table at the image's end.
TABLE = UUID("96b582de-1fb2-45f7-baea-a366c55a082d")
RESET_VECTOR_BYTES = 32
# The table, and each entry in it, ends with its whole length and its GUID.
FOOTER = struct.Struct("<H16s")
# Firmware is mapped into the top 16 MiB below 4 GiB. Today's unpacks to 16 MiB.
MAX_BYTES = 16 << 20
MAX_UNPACKED_BYTES = 128 << 20

# The type of the section of SNP's metadata that holds the kernel's hashes.
HASHES_SECTION = 0x10
# The GUID in the header of a compressed section. The offset of its data and its attributes follow.
LZMA_SECTION = UUID("ee4e5898-3914-4259-9d6e-dc7bd79403cf").bytes_le + struct.pack("<H", 24)
# A device path to a file that QEMU hands over: the volume's GUID, a node's header, and the name.
LOADER_VOLUME = UUID("1428f772-b64a-441e-b8c3-9ebdd7f893c7").bytes_le
LOADER_FILE = re.compile(re.escape(LOADER_VOLUME) + rb"\x04\x04.\0((?:[ -~]\0)+)\0\0", re.DOTALL)
# The header of a variable that is not deleted, and the GUID and the name of the platform key.
PLATFORM_KEY = re.compile(
    rb"\xaa\x55\x3f.{41}"
    + re.escape(UUID("8be4df61-93ca-11d2-aa0d-00e098032b8c").bytes_le + "PK\0".encode("utf-16-le")),
    re.DOTALL,
)


def _entries(data: bytes) -> Iterator[tuple[UUID, bytes]]:
    while len(data) >= FOOTER.size:
        length, guid = FOOTER.unpack(data[-FOOTER.size :])
        if not FOOTER.size <= length <= len(data):
            return
        yield UUID(bytes_le=guid), data[-length : -FOOTER.size]
        data = data[:-length]


def _number(data: bytes) -> int:
    return int.from_bytes(data[:4], "little")


class Image:
    """A file. One that is not OVMF has no features, and loads nothing."""

    def __init__(self, file: Path) -> None:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        self._data = data if len(data) <= MAX_BYTES else b""
        guid, table = next(_entries(self._data[:-RESET_VECTOR_BYTES]), (None, b""))
        # A build that does not check hashes has their entry too, with no address in it.
        self.features = {
            FEATURES[name]: body
            for name, body in _entries(table if guid == TABLE else b"")
            if name in FEATURES and any(body)
        }

    @cached_property
    def _drivers(self) -> bytes:
        _, _, section = self._data.partition(LZMA_SECTION)
        unpacker = lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=MAX_UNPACKED_BYTES)
        try:
            return unpacker.decompress(section[2:], MAX_UNPACKED_BYTES)
        except lzma.LZMAError:
            return b""

    @property
    def programs(self) -> set[str]:
        """The files from QEMU that it would run: `kernel`, and since edk2-stable202502 `shim`."""
        return {name.decode("utf-16-le") for name in LOADER_FILE.findall(self._drivers)}

    @property
    def initrd_first(self) -> bool:
        """Whether its initrd=initrd starts the command line, as since edk2-stable202508."""
        return b"initrd=initrd \0" in self._drivers

    @property
    def hashes_last(self) -> bool:
        """Whether SNP's metadata ends with the kernel's hashes, as since edk2-stable202411."""
        metadata = self._data[-_number(self.features.get("snp", b"")) :]
        length = _number(metadata[4:8])
        return metadata.startswith(b"ASEV") and _number(metadata[:length][-4:]) == HASHES_SECTION

    @property
    def secure_boot(self) -> bool:
        """Whether keys are enrolled, so that it runs only what they allow."""
        return bool(PLATFORM_KEY.search(self._data))


def features(file: Path) -> set[str]:
    """Return those of `snp`, `tdx` and KERNEL_HASHES that an image has."""
    return set(Image(file).features)
