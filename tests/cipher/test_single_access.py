# SPDX-License-Identifier: BSD-3-Clause
"""I6: every implementation that declares single access keeps each promise in checks.py."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from bifrost.build.cipher import IMPLEMENTATIONS, Implementation
from bifrost.build.source import LINUX

from cipher import checks
from cipher.emulator import Emulator
from cipher.message import messages
from cipher.native import Native
from cipher.request import Request

GLUE = Path("arch/x86/crypto/aesni-intel_glue.c")
NATIVE = [(each, Native) for each in IMPLEMENTATIONS]
EMULATED = [(each, Emulator) for each in IMPLEMENTATIONS if "vaes" in each.cpu_flags]
ON_ZEN = [each for each in IMPLEMENTATIONS if each.differs_on_zen()]


def variants(pairs: list[tuple[Implementation, type]], *zen_marks: pytest.MarkDecorator) -> list:
    """Return (name, machine, zen) for each form that Linux can give an implementation."""
    return [
        pytest.param(
            each.name,
            machine,
            zen,
            id=f"{each.name}-{machine.__name__}{'-zen' if zen else ''}",
            marks=zen_marks if zen else (),
        )
        for each, machine in pairs
        for zen in ((False, True) if each in ON_ZEN else (False,))
    ]


TARGETS = variants([*NATIVE, *EMULATED])
# The emulator is slow, so it takes every length only where the CPU cannot. Zen's code differs
# only in its prefetches, as test_variants.py shows, so a sample does for it in a short run.
SWEPT = variants(
    [*NATIVE, *(pair for pair in EMULATED if not pair[0].runs_here())], pytest.mark.full
)
# The key's size changes only the number of rounds. A short run leaves it to a sample.
AES_256 = pytest.param(256, marks=pytest.mark.full)
# This stride meets every tail.
SAMPLE = slice(None, None, 13)


@pytest.mark.parametrize("key_bits", [128, AES_256])
@pytest.mark.parametrize("check", checks.ALL)
@pytest.mark.parametrize(("name", "machine", "zen"), SWEPT)
def test_promise(load, name, machine, zen, check, key_bits):
    cipher = load(name, machine, zen=zen)
    for message in messages(key_bits):
        check(cipher, message)


@pytest.mark.parametrize("key_bits", [128, 192, 256])
@pytest.mark.parametrize(("name", "machine", "zen"), TARGETS)
def test_each_key_size(load, name, machine, zen, key_bits):
    """TLS does not use AES-192, but the flag covers it."""
    cipher = load(name, machine, zen=zen)
    for message in messages(key_bits)[SAMPLE]:
        for check in checks.ALL:
            check(cipher, message)


@pytest.mark.parametrize(("name", "machine", "zen"), TARGETS)
def test_in_place(load, name, machine, zen):
    """IPsec works in place, as does the glue code for a block that straddles two buffers."""
    cipher = load(name, machine, zen=zen)
    for message in messages(128)[SAMPLE]:
        request = Request(cipher, message, message.plaintext)
        request.output = request.source
        assert request.encrypt() == message.tag, message
        assert request.source.content() == message.ciphertext, message
        assert request.decrypt(), message
        assert request.source.content() == message.plaintext, message


@pytest.mark.parametrize(("name", "machine", "zen"), TARGETS)
def test_wrong_tag_is_refused(load, name, machine, zen):
    message = messages(128)[300]
    for place in range(len(message.tag)):
        tag = bytearray(message.tag)
        tag[place] ^= 1
        forged = replace(message, tag=bytes(tag))
        assert not Request(load(name, machine, zen=zen), forged, message.ciphertext).decrypt()


def test_only_what_is_traced_is_declared():
    files = {name: data.decode() for name, data in LINUX.changed_files().items()}
    setting = re.compile(r"cra_flags\s*\|?=[^;,]*CRYPTO_ALG_SINGLE_ACCESS")
    settings = {
        name: count for name, text in files.items() if (count := len(setting.findall(text)))
    }
    # 6.12's wrapper only passes the flag on.
    settings.pop(Path("crypto/simd.c"), None)
    assert settings == {GLUE: 1}
    macro = re.search(r"#define DEFINE_GCM_ALGS(?:.*\\\n)+", files[GLUE])[0]
    assert setting.search(macro)
    declared = re.findall(r"^DEFINE_GCM_ALGS\((\w+),", files[GLUE], re.MULTILINE)
    assert declared == [each.name for each in IMPLEMENTATIONS]
