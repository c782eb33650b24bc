# SPDX-License-Identifier: BSD-3-Clause
"""The results page, its plot and the README's headline, all drawn from docs/results.json.

A page has a pair of comments for each part, and only what lies between them is replaced.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ... import lines
from ...errors import BifrostError
from . import extract, plots, published
from .published import WORKLOADS, Measurement
from .results import SECTIONS, Results
from .tables import NOTES, Table

README, PAGE = Path("README.md"), Path("docs/results.md")
DATA, PLOT = Path("docs/results.json"), Path("docs/performance.svg")
# No benchmark measures the last. A test prints its figures, and they are copied into DATA.
PARTS = (WORKLOADS, *SECTIONS, "cipher_loops")
# The README and the plot speak of instructions, which only an emulator counts.
PLATFORM = "emulated"
HEADLINE = {
    "tls-receive": "kTLS receive",
    "tls-send": "kTLS send",
    "user-tls-receive": "User-space TLS receive",
    "user-tls-send": "User-space TLS send",
    "tcp-receive": "TCP receive",
    "tcp-send": "TCP send",
    "udp-receive": "UDP receive",
    "udp-send": "UDP send",
    "memcached-256k": "memcached, 256 KB",
    "redis-256k": "Redis, 256 KB",
    "nginx-256k": "nginx, 256 KB",
    "memcached-1k": "memcached, 1 KB",
    "redis-1k": "Redis, 1 KB",
    "nginx-1k": "nginx, 1 KB",
}
BASELINES = {"cvm": "Confidential VM", "vanilla": "Plain VM", "vanilla+prpr": "Plain VM with PRPR"}
LINE = 100


def _wrapped(note: str) -> str:
    return textwrap.fill(note, LINE, break_on_hyphens=False)


def _paragraphs(each: Measurement) -> Iterator[str]:
    yield f"### {each.variant}"
    yield f"From `{each.command}`, {each.date}, on {each.machine}."
    yield from (table.markdown() for table in each.tables)
    if each.text:
        yield textwrap.indent(each.text, "    ")
    yield from map(_wrapped, each.notes)


def _part(measurements: list[Measurement], section: str) -> str:
    paragraphs: list[str] = []
    for each in measurements:
        if each.section == section:
            heading, *rest = _paragraphs(each)
            said = {heading, *map(_wrapped, NOTES.values())}.intersection(paragraphs)
            paragraphs += [text for text in (heading, *rest) if text not in said]
    return "\n\n".join(paragraphs)


def _counted(measurements: list[Measurement], line: lines.Line) -> list[Measurement]:
    wanted = (WORKLOADS, published.workload_variant(line.name, PLATFORM))
    return [each for each in measurements if (each.section, each.variant) == wanted]


def _speed_ups(measurements: list[Measurement], baseline: str) -> dict[str, str]:
    """Return each workload's figure, without the verdict that follows it."""
    tables = (each.tables[0] for each in measurements)
    return {
        row[0]: row[table.headings.index(baseline)].partition(" ")[0]
        for table in tables
        if baseline in table.headings
        for row in table.rows
    }


def _headline(measurements: list[Measurement]) -> str:
    columns = {
        f"{name}, Linux {line.name}": _speed_ups(_counted(measurements, line), baseline)
        for line in lines.LINES.values()
        for baseline, name in BASELINES.items()
    }
    rows = [
        [label, *(column.get(workload, "") for column in columns.values())]
        for workload, label in HEADLINE.items()
    ]
    title = "How many times as many guest instructions each baseline needs as Bifrost"
    return Table(title, ["", *columns], rows).trimmed().markdown()


def _plot(measurements: list[Measurement]) -> str:
    counted = _counted(measurements, lines.DEFAULT)
    bars = {workload: row for each in counted for workload, row in each.bars.items()}
    shown = {workload: bars[workload] for workload in HEADLINE if workload in bars}
    plot = plots.draw_cost(shown, "instructions", emulated=True)
    return f"<!-- SPDX-License-Identifier: BSD-3-Clause -->\n{plot}"


def _filled(page: Path, parts: dict[str, str]) -> str:
    text = page.read_text()
    for name, part in parts.items():
        start, end = f"<!-- generated: {name} -->\n", "<!-- end of generated -->"
        found = re.search(f"{start}((?:(?!<!-- generated).)*?){end}", text, re.DOTALL)
        if not found:
            raise BifrostError(f"{page.name} has lost the comments that mark its part {name}")
        text = f"{text[: found.start(1)]}\n{part}\n\n{text[found.end(1) :]}"
    return text


def files(checkout: Path, results: Results | None = None) -> dict[Path, str]:
    """Return what each file should hold, with these results in place of those that they repeat."""
    measurements = published.load(checkout / DATA)
    for new in extract.measurements(results) if results else ():
        measurements = published.updated(measurements, new)
    if unknown := {each.section for each in measurements} - set(PARTS):
        raise BifrostError(f"{PAGE.name} has no part for the section {min(unknown)!r:.40}")
    return {
        DATA: published.text(measurements),
        PAGE: _filled(checkout / PAGE, {name: _part(measurements, name) for name in PARTS}),
        PLOT: _plot(measurements),
        README: _filled(checkout / README, {"headline": _headline(measurements)}),
    }


def write(checkout: Path, results: Results | None = None) -> None:
    """Write the files. Results that are refused change none of them."""
    for name, text in files(checkout, results).items():
        (checkout / name).write_text(text)
