# SPDX-License-Identifier: BSD-3-Clause
"""The cache and the steps that fill it."""

import pytest
from bifrost import cache, paths
from bifrost.build import kernel, ovs
from bifrost.build.source import LINE
from bifrost.errors import BifrostError
from bifrost.lines import DEFAULT, LINES
from bifrost.steps import step, tail


def test_an_interrupted_entry_does_not_count(tmp_path):
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry(tmp_path / "entry", interrupted)
    entry = cache.entry(tmp_path / "entry", lambda directory: (directory / "whole").touch())
    assert [file.name for file in entry.iterdir()] == ["whole"]
    assert cache.entry(entry, interrupted) == entry


def test_a_key_follows_names_and_contents(tmp_path):
    file = tmp_path / "a"
    file.write_text("1")
    keys = [cache.digest(tmp_path)]
    file.touch()
    assert cache.digest(tmp_path) == keys[0]
    file.write_text("2")
    keys.append(cache.digest(tmp_path))
    file.rename(tmp_path / "b")
    keys += [cache.digest(tmp_path), cache.digest("ab", "c"), cache.digest("a", "bc")]
    assert len(set(keys)) == len(keys)


def test_a_failure_shows_the_end_of_its_log_and_its_path():
    with pytest.raises(BifrostError) as failure, step("Failing on purpose") as current:
        current.run(["sh", "-c", "seq 1000; exit 3"])
    assert "status 3" in str(failure.value)
    assert "\n999\n1000\n" in str(failure.value)
    assert "\n500\n" not in str(failure.value)
    assert str(paths.on_host(current.log)) in str(failure.value)


def test_each_kernel_line_has_its_own_log(monkeypatch):
    logs = {}
    for line in LINES:
        monkeypatch.setenv("KERNEL", line)
        with step("Naming the line") as current:
            current.run(["printenv", "KERNEL"])
        logs[line] = current.log
    assert [tail(log, 1) for log in logs.values()] == list(LINES)


def test_a_second_build_does_nothing(capfd):
    products = kernel.build("bifrost"), ovs.build()
    capfd.readouterr()
    assert (kernel.build("bifrost"), ovs.build()) == products
    assert capfd.readouterr() == ("", "")
    name = "bzImage" if LINE == DEFAULT else f"bzImage-{LINE.name}"
    assert (paths.OUT / name).readlink() == paths.on_host(products[0])
