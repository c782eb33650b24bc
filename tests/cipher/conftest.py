# SPDX-License-Identifier: BSD-3-Clause
"""Ciphers to test, built from Linux's own assembly."""

from functools import cache

import pytest
from bifrost.build.cipher import IMPLEMENTATIONS, assemble

from cipher.disassembly import Library
from cipher.memory import Ram
from cipher.native import Native
from cipher.request import Cipher


@pytest.fixture(scope="session")
def load():
    """`load(name, machine)` returns a Cipher. `edit` replaces one text in the source by another.

    `zen` selects the code that Linux runs on a Zen, whatever this CPU is.
    """

    @cache
    def loaded(name, machine, *, patched=True, zen=False, edit=None):
        (implementation,) = (each for each in IMPLEMENTATIONS if each.name == name)
        if machine is Native and not implementation.runs_here():
            # Nothing else covers the others.
            assert "vaes" in implementation.cpu_flags, f"this CPU cannot run {name}"
            pytest.skip(f"this CPU cannot run {name}; the emulator covers it")
        source = implementation.source(patched=patched)
        if edit:
            assert source.count(edit[0]) == 1
            source = source.replace(*edit)
        return Cipher(implementation, machine(Library(assemble(source, zen=zen)), Ram()))

    return loaded
