# SPDX-License-Identifier: BSD-3-Clause
"""Linux's AES-GCM assembly as shared libraries, to trace and time in user space."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .. import cache, paths
from ..steps import output
from .source import LINE, LINUX, package_version

LINKAGE = """
#define SYM_FUNC_START(name) .globl name; .type name, @function; .p2align 4; name:
#define SYM_FUNC_END(name) .size name, . - name
#define RET ret
"""
# It chooses when assembling what Linux chooses at boot, and pads with a NOP as Linux does.
# A feature that is not defined, or a replacement that is too long, does not assemble.
ALTERNATIVE = r"""
.macro ALTERNATIVE old, new, feature
.if \feature
    .pushsection .replaced
    740: \old
    741: .popsection
    742: \new
    743: .nops (741b - 740b) - (743b - 742b)
.else
    \old
.endif
.endm
"""


class KeyLayout(NamedTuple):
    """The offsets in a key structure of what C code fills in."""

    length: int
    round_keys: int


@dataclass(frozen=True)
class Implementation:
    """One of the kernel's x86-64 implementations of gcm(aes)."""

    # The suffix of its precompute and update functions.
    name: str
    # The suffix of its other functions, which implementations may share.
    family: str
    file: Path
    # As /proc/cpuinfo spells them.
    cpu_flags: tuple[str, ...]

    def runs_here(self) -> bool:
        """Return whether this CPU can execute it."""
        lines = re.findall(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        return all(set(self.cpu_flags) <= set(line.split()) for line in lines)

    def source(self, *, patched: bool) -> str:
        """Return its assembly source, with or without our series."""
        changed = LINUX.changed_files() if patched else {}
        return (changed.get(self.file) or (LINUX.upstream() / self.file).read_bytes()).decode()

    def differs_on_zen(self) -> bool:
        """Return whether Linux rewrites our code for it when it boots on a Zen."""
        return "X86_FEATURE_ZEN" in self.source(patched=True)

    def key_layout(self) -> KeyLayout:
        """Return the offsets that its assembly defines. One that it leaves out is 0."""
        pattern = r"^#define OFFSETOF_(AES\w+)\s+(\d+)$"
        offsets = dict(re.findall(pattern, self.source(patched=False), re.MULTILINE))
        return KeyLayout(int(offsets["AESKEYLEN"]), int(offsets.get("AESROUNDKEYS", 0)))


_AESNI = Path("arch/x86/crypto/aes-gcm-aesni-x86_64.S")
_AESNI_FLAGS = ("aes", "pclmulqdq", "sse4_1")
_AVX2_FLAGS = ("vaes", "vpclmulqdq", "avx2")
_AVX512_FLAGS = (*_AVX2_FLAGS, "avx512bw", "avx512vl", "bmi2")

IMPLEMENTATIONS = (
    Implementation("aesni", "aesni", _AESNI, _AESNI_FLAGS),
    Implementation("aesni_avx", "aesni_avx", _AESNI, (*_AESNI_FLAGS, "avx")),
    *(
        Implementation(name, family, _AESNI.with_name(file), _AVX512_FLAGS if wide else _AVX2_FLAGS)
        for name, family, file, wide in LINE.vaes
    ),
)


def assemble(source: str, *, zen: bool) -> Path:
    """Return a shared library of an assembly source, as Linux runs it on a Zen or elsewhere."""
    # All that the assembly needs from the kernel's headers.
    headers = {
        "linux/linkage.h": LINKAGE,
        "asm/alternative.h": ALTERNATIVE,
        "asm/cpufeatures.h": f"#define X86_FEATURE_ZEN {zen:d}\n",
    }

    def fill(product: Path) -> None:
        for name, text in headers.items():
            (product / name).parent.mkdir(exist_ok=True)
            (product / name).write_text(text)
        (product / "gcm.S").write_text(source)
        flags = ["-I.", "-shared", "-nostdlib", "-Wa,--noexecstack"]
        output(["gcc", *flags, "-o", "gcm.so", "gcm.S"], cwd=product)

    key = cache.digest(source, *headers.values(), package_version("binutils"))
    return cache.entry(paths.PRODUCTS / f"gcm-{key}", fill) / "gcm.so"
