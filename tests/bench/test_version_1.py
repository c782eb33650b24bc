# SPDX-License-Identifier: BSD-3-Clause
"""Results of version 1 can still be read. Users have such files: never edit version-1.json.

Release 0.1.0 saved it, from made-up figures. Its plan names every workload and configuration.
"""

from pathlib import Path

from bifrost.bench.micro.cipher import Timing
from bifrost.bench.report import goals, render
from bifrost.bench.report.results import Section, load

FILE = Path(__file__).with_name("version-1.json")


def test_it_means_what_it_did():
    results = load(FILE)
    assert (results.line.name, results.cost_unit) == ("7.3", "instructions")
    assert (results.started, results.plan.rounds, results.plan.mib) == ("2026-01-01", 1, 8)
    assert goals.speed_up(results, "tls-receive", "cvm").value == 2.5
    assert goals.peak_pool_mb(results) == {"tls-receive": 30}
    assert results.spread("redis-1k", "bifrost", "p99_ms").median == 7
    assert results.mean("tls-receive", "cvm", "kinds") == {"crypto": 7.5, "application": 2.5}
    assert results.mean("tls-receive", "cvm", "functions")["[user space]"] == 2.5
    assert results.failed("tls-send", "bifrost")
    assert results.cipher == [Timing("aesni", "send", "cache", 0.5, 0.6, 0.52)]
    assert results.sections == {
        "prpr": Section("its table\n", 0),
        "wire": Section("", 1, "no merging"),
    }


def test_it_can_be_shown(results_directory, capsys):
    assert render.main([str(FILE), "--profile"]) == 0
    page = (results_directory / "version-1.html").read_text()
    for shown in (capsys.readouterr().out, page):
        assert all(text in shown for text in ("2.50", "it broke", "its table"))
