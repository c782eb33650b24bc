# SPDX-License-Identifier: BSD-3-Clause
"""What bifrostctl makes of a file of saved rules. No guest is needed."""

import json
import re

import pytest
from bifrost_guest.cli import main
from bifrost_guest.command import UserError
from bifrost_guest.rules.file import load, load_or_start
from bifrost_guest.rules.values import DEFAULTS, PRESETS
from bifrost_guest.settings import MAX_BYTES

PLAIN = "version = 1\n[eth0]\nmerge = on\nmax-segments = 16\ntimeout = 50us\n"
RULES = {"merge": 1, "max_segments": 16, "timeout_us": 50, "irq_interval_us": None}
SPELLINGS = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "bom": "\N{BYTE ORDER MARK}" + PLAIN,
    "comments": "# a = b\n; [c]\n" + PLAIN.replace("\n", " # d; e\n"),
    "latin-1 comment": "# caf\udce9\n" + PLAIN,
    "tight comments": PLAIN.replace("\n", ";it's\n"),
    "blank lines": "\n" + PLAIN.replace("\n", "\n \t\n\n"),
    "upper case": PLAIN.upper(),
    "indented": PLAIN.replace("\nm", "\n\t m"),
    "tight": PLAIN.replace(" ", "").rstrip(),
    "quotes": re.sub(r"= (.*)", r'= "\1"', PLAIN),
    "underscore": PLAIN.replace("-", "_"),
    "no heading": PLAIN.replace("[eth0]\n", ""),
    "merge is implied": PLAIN.replace("merge = on\n", ""),
}
# As `rules save` of release 0.1.0 wrote it. Users have such files: never edit this.
VERSION_1 = """\
# For `bifrostctl rules restore`; see bifrostctl(1).
version = 1

[eth0]
merge = on
max-segments = 16
timeout = 50us
irq-interval = default

[enP1s0]
merge = off
max-segments = default
timeout = 0
irq-interval = 4ms
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rules.conf"


def loaded(path, text):
    path.write_bytes(text.encode(errors="surrogateescape"))
    return load(path)


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings(path, text):
    file = loaded(path, text)
    assert file.rules_for("eth0") == RULES
    file.with_rules("eth0", PRESETS["latency"]).write()
    assert load(path).rules_for("eth0") == PRESETS["latency"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_wide_text_is_read_and_saved_as_utf_8(path, encoding):
    path.write_bytes(f"# café\n{VERSION_1}".encode(encoding))
    load(path).with_rules("eth0", RULES).write()
    assert path.read_bytes() == f"# café\n{VERSION_1}".encode()


def test_saving_never_writes_what_cannot_be_read(path):
    full = PLAIN.ljust(MAX_BYTES, "#")
    with pytest.raises(UserError, match="would be longer than 64 KiB"):
        loaded(path, full).with_rules("eth1", RULES).write()
    assert path.read_text() == full


def test_a_file_of_version_1_means_what_it_did(path):
    file = loaded(path, VERSION_1)
    other = {"merge": 0, "max_segments": None, "timeout_us": 0, "irq_interval_us": 4000}
    assert [file.rules_for(name) for name in ("eth0", "enP1s0", "eth1")] == [RULES, other, None]


def test_a_heading_replaces_the_common_settings(path):
    file = loaded(path, "version=1\ntimeout=2ms\npreset=Throughput\n[eth1]\n[enP1s0]\nmerge=off")
    assert file.rules_for("eth0") == {**PRESETS["throughput"], "timeout_us": 2000}
    assert file.rules_for("eth1") == DEFAULTS
    assert file.rules_for("enP1s0") == {**DEFAULTS, "merge": 0}
    assert loaded(path, PLAIN).rules_for("eth1") is None


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "1: the first setting must be `version = 1`"),
        ("# c\n[eth0]\nversion = 1", "2: the first setting must be `version = 1`"),
        ("version = 2\nnew = 1", "1: version '2' is unknown; this bifrostctl reads 1"),
        (PLAIN + "irq-interval = 5", "6: irq-interval '5' has no unit; write 5us or 5ms"),
        (PLAIN.replace("on\nm", "\nm"), "3: merge '' is not on, off or default"),
        (PLAIN.replace("16", "0"), "4: max-segments '0' is not a whole number from 1 to 65534"),
        (PLAIN + "preset = fast", "6: preset 'fast' is not latency or throughput"),
        (PLAIN + "delay = 1ms", "6: 'delay' is not a rule; use preset, merge, max-segments, "),
        (PLAIN + "Timeout = 1ms", "6: timeout is already set on line 5"),
        (PLAIN + "[ETH0]", "6: [ETH0] is already on line 2"),
        (PLAIN + "[../x]", "6: '../x' is not the name of an interface"),
        (PLAIN + "merge on", "6: 'merge on': write key = value"),
        (PLAIN.replace("16", "16;32"), "4: max-segments = '16;32': give one number"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_fault_is_named_with_its_line(path, text, error, newline):
    with pytest.raises(UserError, match="^" + re.escape(f"{path}:{error}")):
        loaded(path, text.replace("\n", newline))


@pytest.mark.parametrize(
    ("data", "error"),
    [(b"\xff\xfea", "save it as UTF-8"), (b"#" * (MAX_BYTES + 1), "64 KiB")],
    ids=["binary", "long"],
)
def test_a_file_of_the_wrong_kind(path, data, error):
    path.write_bytes(data)
    with pytest.raises(UserError, match=error):
        load(path)


def test_saving_keeps_comments_other_interfaces_the_mode_and_a_link(path):
    loaded(path, "# caf\udce9\nversion=1\n[eth0]\nTimeout=1ms ; why\n\n# next\n[eth1]\nmerge=no\n")
    path.chmod(0o640)
    link = path.with_name("link")
    link.symlink_to(path)
    load(link).with_rules("eth0", RULES).write()
    assert path.read_bytes() == (
        b"# caf\xe9\nversion=1\n[eth0]\ntimeout = 50us  ; why\nmerge = on\nmax-segments = 16\n"
        b"irq-interval = default\n\n# next\n[eth1]\nmerge=no\n"
    )
    assert (path.stat().st_mode & 0o777, len(list(path.parent.iterdir()))) == (0o640, 2)


def test_saving_replaces_only_a_regular_file(tmp_path):
    with pytest.raises(UserError, match="not a regular file"):
        load_or_start(tmp_path)


def test_check(path, capsys):
    loaded(path, PLAIN)
    assert main(["rules", "restore", "--check", "--json", "--file", str(path)]) == 0
    assert json.loads(capsys.readouterr().out)["rules"] == {"eth0": RULES}
