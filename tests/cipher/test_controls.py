# SPDX-License-Identifier: BSD-3-Clause
"""Each check fails, on each kind of machine, for assembly that has the flaw it looks for.

Stock code has most of the flaws. For the others, one line of the patched code is changed.
"""

import pytest
from bifrost.build.cipher import IMPLEMENTATIONS
from bifrost.build.source import LINE

from cipher import checks
from cipher.emulator import Emulator
from cipher.message import BLOCK, messages
from cipher.native import Native
from cipher.request import ViolationError

NAMES = [each.name for each in IMPLEMENTATIONS]
AESNI = ("aesni", "aesni_avx")
AVX2 = "vaes_avx2"
AVX512 = [each.name for each in IMPLEMENTATIONS if "avx512bw" in each.cpu_flags]

LOADED_TWICE = "an input is loaded twice"
FORGED = "altered plaintext is accepted"
LEAKED = "the output holds something other than ciphertext"
VOUCHED = "the tag covers the host's bytes"

DECRYPT_FLAWS = (
    (checks.decrypt_loads_once, LOADED_TWICE),
    (checks.decrypt_survives_change_after_load, FORGED),
)
ENCRYPT_FLAWS = (
    (checks.encrypt_stores_only_ciphertext, LEAKED),
    (checks.encrypt_ignores_its_output, VOUCHED),
)
STOCK_FLAWS = {
    **dict.fromkeys((*AESNI, AVX2), DECRYPT_FLAWS + ENCRYPT_FLAWS),
    "vaes_avx512": DECRYPT_FLAWS,
}


def before(line, added):
    return line, f"{added}\n\t{line}"


LAST_KEY, V0, V1 = LINE.avx512_registers
XOR = f"vpxord\t\tGHASHDATA0, RNDKEYLAST, {LAST_KEY}"
RELOAD = "vmovdqu8 (SRC), GHASHDATA0"
XOR_RELOADS = XOR, f"vpxord (SRC), RNDKEYLAST, {LAST_KEY}"
GHASH_RELOADS = XOR, f"{XOR}\n\t{RELOAD}"
STORES_PLAINTEXT = before(f"vpxord\t\t{V1}, {V0}, {V0}", f"vmovdqu8 {V1}, (DST){{%k1}}")
HASHES_OUTPUT = f"vmovdqu8\t{V0}, {V1}{{%k1}}{{z}}", f"vmovdqu8 (DST), {V1}{{%k1}}{{z}}"
AESNI_GHASH_RELOADS = before("pshufb\t\tBSWAP_MASK, TMP1\n\tpxor", "movdqu (SRC), TMP1")
# A second load in the partial block, where counting allows two.
AESNI_TAIL_RELOADS = before(
    "pxor\t\tTMP0, LE_CTR",
    "pxor TMP0, LE_CTR; mov DATALEN, %ecx; _load_partial_block RNDKEYLAST_PTR, TMP0, %rsi, %esi\n"
    "\tpxor TMP0, LE_CTR",
)
AVX2_TAIL_RELOADS = before(
    "vpshufb\t\tTMP2_XMM, TMP1_XMM, AESDATA1_XMM", "vmovdqu -16(SRC, DATALEN64), TMP1_XMM"
)


def expect_violation(cipher, check, reason):
    with pytest.raises(ViolationError, match=reason):  # noqa: PT012 - any message may show it
        for message in messages(128):
            check(cipher, message)


@pytest.mark.parametrize(
    ("name", "machine", "check", "reason"),
    [
        (name, machine, *flaw)
        for name in NAMES
        for machine in ((Native,) if name in AESNI else (Native, Emulator))
        for flaw in STOCK_FLAWS.get(name, ())
    ],
)
def test_stock_fails(load, name, machine, check, reason):
    expect_violation(load(name, machine, patched=False), check, reason)


@pytest.mark.parametrize("edit", [AESNI_GHASH_RELOADS, AESNI_TAIL_RELOADS], ids=["block", "tail"])
@pytest.mark.parametrize("name", AESNI)
def test_aesni_that_hashes_a_second_load_fails(load, name, edit):
    cipher = load(name, Native, edit=edit)
    expect_violation(cipher, checks.decrypt_survives_repair_after_load, FORGED)


@pytest.mark.parametrize(
    ("check", "reason", "edit"),
    [
        (checks.decrypt_loads_once, LOADED_TWICE, XOR_RELOADS),
        (checks.decrypt_survives_change_after_load, FORGED, XOR_RELOADS),
        (checks.decrypt_survives_repair_after_load, FORGED, GHASH_RELOADS),
        (checks.encrypt_stores_only_ciphertext, LEAKED, STORES_PLAINTEXT),
        (checks.encrypt_ignores_its_output, VOUCHED, HASHES_OUTPUT),
    ],
)
@pytest.mark.parametrize("machine", [Native, Emulator])
@pytest.mark.parametrize("name", AVX512)
def test_flawed_avx512_fails(load, name, machine, check, reason, edit):
    expect_violation(load(name, machine, edit=edit), check, reason)


if AVX2 in NAMES:

    @pytest.mark.parametrize("machine", [Native, Emulator])
    def test_avx2_that_hashes_a_second_load_fails(load, machine):
        cipher = load(AVX2, machine, edit=AVX2_TAIL_RELOADS)
        expect_violation(cipher, checks.decrypt_survives_repair_after_load, FORGED)

    @pytest.mark.parametrize("patched", [False, True], ids=["stock", "patched"])
    @pytest.mark.parametrize("machine", [Native, Emulator])
    def test_only_stock_avx2_stores_plaintext(load, machine, patched):
        """It does so when 17 to 31 bytes remain, where the last 16 overlap the block before."""
        cipher = load(AVX2, machine, patched=patched)
        for message in messages(128)[:160]:
            request = checks.RecordsStores(cipher, message, message.plaintext)
            request.encrypt()
            length = len(message.plaintext)
            whole = length - length % BLOCK
            # Bytes that could be mistaken for ciphertext or for padding prove nothing.
            telling = {
                (offset, byte)
                for offset, byte in enumerate(message.plaintext[:whole])
                if byte not in (0, message.ciphertext[offset])
            }
            stored = {pair for store in request.stores for pair in zip(*store, strict=True)}
            leaks = not patched and length % (2 * BLOCK) > BLOCK
            expected = {pair for pair in telling if leaks and pair[0] >= length - BLOCK}
            assert stored & telling == expected, message
