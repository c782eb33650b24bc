# SPDX-License-Identifier: BSD-3-Clause
"""How `make bench-cipher` chooses its code and judges its figures. Nothing here is timed."""

from pathlib import Path

import pytest
from bifrost.bench.micro import cipher
from bifrost_vm.platforms import Host


@pytest.mark.parametrize(
    ("speed", "ending"),
    [
        (1.05, "1.050     2.00"),
        (0.98, "0.980     2.00"),
        (0.9798, "0.980     2.00  MISSES ≥ 0.98 by 0.0002"),
        (0.89, "0.890     2.00  MISSES ≥ 0.98 by 0.09"),
    ],
)
def test_only_a_miss_is_marked(
    monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str], speed: float, ending: str
) -> None:
    timing = cipher.Timing("aesni", "receive", "memory", stock=speed, bounced=2.0, single=1.0)
    monkeypatch.setattr(cipher, "measure", lambda _arguments: [timing])
    assert cipher.main([]) == 0
    assert capsys.readouterr().out.endswith(f"{ending}\n")


@pytest.mark.parametrize(
    ("vendor", "family", "zen"),
    [
        ("AuthenticAMD", 21, False),
        ("AuthenticAMD", 23, True),
        ("AuthenticAMD", 26, True),
        ("HygonGenuine", 24, True),
        ("GenuineIntel", 6, False),
        ("GenuineIntel", 23, False),
    ],
)
def test_zen_is_told_as_linux_tells_it(tmp_path: Path, vendor: str, family: int, zen: bool) -> None:
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cpuinfo").write_text(f"vendor_id\t: {vendor}\ncpu family\t: {family}\n")
    assert cipher.is_zen(Host(tmp_path)) == zen
