# SPDX-License-Identifier: BSD-3-Clause
"""bifrost-metrics with sources that misbehave, and its file as node_exporter reads it."""

import json
import os
import stat
import sys
import time

import pytest
from bifrost.package import release
from bifrost.steps import output
from bifrost_metrics import cli, sources

from metrics.promtool import MONITORING, node_exporter, promtool, values

POOL = (
    "# HELP bifrost_pool_enabled Pool.\n# TYPE bifrost_pool_enabled gauge\nbifrost_pool_enabled 1"
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install(name, script)` puts a stand-in for a source's program on PATH."""
    programs = tmp_path / "bin"
    programs.mkdir()
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")

    def write(name, script):
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)

    return write


@pytest.fixture
def file(tmp_path):
    (tmp_path / "textfiles").mkdir()
    return tmp_path / "textfiles/bifrost.prom"


def guests(*names):
    listed = {"version": 1, "guests": [{"name": name, "state": "running"} for name in names]}
    return f"[ $1 = --version ] && echo bifrost-vm 1.0 || printf %s '{json.dumps(listed)}'"


def test_the_version():
    shown = output([MONITORING / "bifrost-metrics", "--version"])
    assert shown == f"bifrost-metrics {release.VERSION}\n"


def test_it_asks_what_is_installed(install, capsys):
    assert cli.main([]) == 0
    printed = capsys.readouterr()
    assert values(printed.out, "bifrost_source_up") == {}
    assert "there is no source" in printed.err

    install("bifrost-vm", guests())
    install("ovs-appctl", "exit 2")
    cli.main([])
    assert values(capsys.readouterr().out, "bifrost_source_up", "source") == {"launcher": 1}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "cannot run `ovs-appctl"),
        ("echo cannot connect >&2; exit 1", "status 1: cannot connect"),
        ("exec sleep 60", "took over 2 s"),
        ("echo '{\"version\":'", "cannot use the answer"),
        ("echo '[]'", "cannot use the answer"),
        ("""echo '{"reply-format": "plain", "reply": ""}'""", "too old to answer in JSON"),
    ],
)
def test_a_source_that_fails_costs_no_other(install, capsys, monkeypatch, script, cause):
    monkeypatch.setattr(sources, "TIMEOUT_SECONDS", 2)
    install("bifrost-vm", guests("web"))
    if script:
        install("ovs-appctl", script)
    assert cli.main(["switch", "launcher"]) == 0
    text, errors = capsys.readouterr()
    assert values(text, "bifrost_source_up", "source") == {"switch": 0, "launcher": 1}
    assert values(text, "bifrost_launcher_guest_info", "guest") == {"web": 1}
    assert "bifrost_switch" not in text
    assert cause in errors


def test_the_figures_of_a_source_go_with_it(install, file):
    with node_exporter(file.parent) as scrape:
        for status, expected in ((0, {None: 1}), (1, {})):
            install("bifrostctl", f"echo '{POOL}'; exit {status}")
            start = int(time.time())
            assert cli.main(["--output", str(file), "status"]) == 0
            served = scrape()
            assert values(served, "node_textfile_scrape_error") == {None: 0}
            assert values(served, "bifrost_pool_enabled") == expected
            assert values(served, "bifrost_source_up", "source") == {"status": 1 - status}
            assert start <= values(served, "bifrost_metrics_timestamp_seconds")[None] <= time.time()


def test_odd_names_and_a_repeated_source_spoil_nothing(install, file):
    odd = 'é "a"\\\n} 2'
    install("bifrost-vm", guests(odd))
    install("bifrostctl", "printf '# HELP bifrost_x X.\\nbifrost_x{interface=\"\\377\"} 1\\n'")
    cli.main(["--output", str(file), "launcher", "status", "launcher"])
    assert promtool("check", "metrics", text=file.read_text()) == ""
    with node_exporter(file.parent) as scrape:
        served = scrape()
    assert values(served, "bifrost_launcher_guest_info", "guest") == {odd: 1}
    assert values(served, "bifrost_x", "interface") == {"\ufffd": 1}


@pytest.mark.parametrize("whole", [True, False], ids=["ours", "control"])
def test_a_reader_never_sees_half_a_file(file, whole):
    text = "bifrost_x 1\n" * 10_000
    write = cli.publish if whole else lambda text, file: file.write_text(text)
    write(text, file)
    seen = set()

    def read(*_event):
        seen.add(tuple(each.read_text() for each in file.parent.glob("*.prom")))

    # The reader has a turn before and after every call that the writer makes.
    sys.setprofile(read)
    try:
        write(text, file)
    finally:
        sys.setprofile(None)
    assert (seen == {(text,)}) == whole


def test_anyone_can_read_the_file_and_a_link_is_not_followed(file, tmp_path):
    (other := tmp_path / "other").write_text("kept")
    file.symlink_to(other)
    usual = os.umask(0o077)
    try:
        assert cli.main(["--output", str(file)]) == 0
    finally:
        os.umask(usual)
    assert stat.filemode(file.lstat().st_mode) == "-rw-r--r--"
    assert (other.read_text(), list(file.parent.iterdir())) == ("kept", [file])


def test_a_file_that_cannot_be_written_is_named(file, capsys):
    file.mkdir()
    for target, cause in ((file, "Is a directory"), (file / "a/b.prom", "No such file")):
        assert cli.main(["--output", str(target)]) == 1
        assert f"cannot write {target}: {cause}" in capsys.readouterr().err
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ovs"], "no source is named 'ovs'; use status, doctor, launcher, switch"),
        (["--output", "notes.txt"], "reads only *.prom"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        cli.main(["--output", "a.prom", *arguments])
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
