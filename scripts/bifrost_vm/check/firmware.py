# SPDX-License-Identifier: BSD-3-Clause
"""The firmware of an encrypted guest."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

from ..ovmf import KERNEL_HASHES, Image
from .finding import FAIL, OK, WARN, Finding, judge

FIXES = {
    "snp": "use OVMF's AmdSev build from edk2-stable202411",
    "tdx": "use OVMF's IntelTdx build, without enrolled Secure Boot keys",
}
# Where an EFI program has the offset of its PE header, and where that has its signatures' size.
PE_POINTER = 0x3C
SIGNATURES_SIZE = 172
HEADER_BYTES = 4096


def measured_boot(image: Image) -> Finding:
    """Judge whether SNP's launch measurement binds the kernel that this firmware runs."""
    if KERNEL_HASHES not in image.features:
        seen = "the firmware has no place for the kernel's hashes"
    elif unchecked := sorted(image.programs - {"kernel"}):
        seen = f"the firmware would run a {unchecked[0]} from the host, and check no hash of it"
    elif not image.programs:
        seen = "the firmware's kernel loader is not one that this check knows"
    elif not image.hashes_last:
        # The halt came in edk2-stable202408, which looks like the releases before it.
        seen = "the firmware is older than edk2-stable202411, and may not halt at a wrong hash"
    else:
        return Finding("measured-boot", OK, "the firmware checks the hash of all that it boots")
    return Finding("measured-boot", FAIL, seen, FIXES["snp"])


def _unmeasured_boot(image: Image) -> Finding:
    if KERNEL_HASHES in image.features:
        seen = "this firmware boots no kernel without its hashes"
        fix = "remove kernel-hashes = no, or for a trial use OVMF's generic build"
        return Finding("measured-boot", FAIL, seen, fix)
    seen = "the host could change the kernel or zcio= unnoticed"
    return Finding("measured-boot", WARN, seen, f"for production, {FIXES['snp']} and kernel-hashes")


def _signed(kernel: Path) -> bool:
    try:
        with kernel.open("rb") as stream:
            header = stream.read(HEADER_BYTES)
        (start,) = struct.unpack_from("<I", header, PE_POINTER)
        (size,) = struct.unpack_from("<I", header, start + SIGNATURES_SIZE)
    except (OSError, struct.error):
        return False
    return header.startswith(b"PE\0\0", start) and bool(size)


def _secure_boot(kernel: Optional[Path]) -> Finding:
    if kernel and _signed(kernel):
        seen = "the firmware has keys enrolled, and runs the kernel only if they allow its signer"
        return Finding("secure-boot", WARN, seen, "see that its db has the signer's certificate")
    seen = "the firmware has keys enrolled, and the kernel is not signed"
    fix = "use a build without keys, or run: virt-fw-vars --delete PK -i OLD.fd -o NEW.fd"
    return Finding("secure-boot", FAIL, seen, fix)


def check(
    file: Path, platform: str, *, kernel_hashes: bool, kernel: Optional[Path] = None
) -> Iterator[Finding]:
    """Check an image. With no `kernel`, it must run one of ours, which are not signed."""
    try:
        image = Image(file)
    except OSError as error:
        yield Finding("firmware", FAIL, f"{file}: {error.strerror}", FIXES[platform])
        return
    good = platform in image.features
    seen = f"{file} has {'' if good else 'no '}{platform} metadata"
    yield judge("firmware", good, seen, FIXES[platform])
    if good and image.secure_boot:
        yield _secure_boot(kernel)
    if good and platform == "snp":
        yield measured_boot(image) if kernel_hashes else _unmeasured_boot(image)
