# SPDX-License-Identifier: BSD-3-Clause
"""Results on the terminal, as one HTML file, and in the docs. Also `make bench-report`."""

import base64
import re
import textwrap
from pathlib import Path

import jinja2

from ... import lines, paths
from ...bench_access import RESULTS_FILE, report_parser
from ...errors import BifrostError
from ...steps import say
from . import goals, paper, plots, tables
from .results import DIRECTORY, Results, load, newest

PAGE = paths.CHECKOUT / "docs/performance.md"
GENERATED = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
LINE = 100


def text(results: Results, *, profile: bool = False) -> str:
    """Return the results for a terminal. The targets come last, where they stay in sight."""
    profiles = [tables.functions(results, name) for name in results.plan.cells if profile]
    first = (*profiles, tables.details(results), tables.breakdown(results))
    beside = tables.against_paper(results)
    last = (tables.native_cipher(results), tables.speed_ups(results), tables.other_targets(results))
    parts = [
        *(f"{name}\n\n{section.text.strip()}" for name, section in results.sections.items()),
        *(table.text() for table in (*first, beside) if table.rows),
        *([textwrap.fill(paper.NOTE, LINE)] if beside.rows else []),
        *(table.text() for table in last if table.rows),
        *(textwrap.fill(paragraph, LINE) for paragraph in tables.description(results)),
        *(f"ERROR: {error}" for error in tables.errors(results)),
    ]
    return "\n\n".join(parts)


def html(results: Results) -> str:
    """Return a page that needs no other file."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda svg: base64.b64encode(svg.encode()).decode()
    template = environment.from_string(Path(__file__).with_name("report.html").read_text())
    headlines = list(filter(goals.is_headline, results.plan.cells))
    return template.render(
        results=results, headlines=headlines, tables=tables, plots=plots, paper=paper
    )


def write_docs(results: Results, page: Path) -> None:
    """Replace the figures in a page, and the plot beside it."""
    plot, old = plots.headline(results), page.read_text()
    if results.line != lines.DEFAULT:
        raise BifrostError(
            f"{page.name} has the figures of Linux {lines.DEFAULT.name}, "
            f"and these results are of {results.line.name}; name another file"
        )
    if errors := tables.errors(results):
        raise BifrostError(f"results with errors do not go in the docs: {errors[0]}")
    if not plot:
        raise BifrostError("the results have none of the paper's workloads against vanilla")
    if not GENERATED.search(old):
        raise BifrostError(f"{page.name} has lost the comments that mark its results")
    shown = (
        tables.speed_ups(results),
        tables.other_targets(results),
        tables.against_paper(results),
        tables.breakdown(results),
        tables.latency(results),
    )
    parts = [
        *(textwrap.fill(paragraph, LINE) for paragraph in tables.description(results)),
        *(table.markdown() for table in shown if table.rows),
        textwrap.fill(f"{paper.NOTE} {paper.OTHER_FIGURES}", LINE),
    ]
    page.write_text(GENERATED.sub(lambda _: "\n" + "\n\n".join(parts) + "\n\n", old))
    page.with_suffix(".svg").write_text(f"<!-- SPDX-License-Identifier: BSD-3-Clause -->\n{plot}")


def publish(results: Results, page: Path, *, profile: bool) -> None:
    """Print the results, and write the report."""
    print("", text(results, profile=profile), "", sep="\n", flush=True)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(html(results))
    say(f"Report: {paths.on_host(page)}")


def main(arguments: list[str]) -> int:
    """Show a results file."""
    chosen = report_parser().parse_args(arguments)
    file = Path(chosen.file) if chosen.file else newest()
    results = load(RESULTS_FILE if RESULTS_FILE.exists() else file)
    publish(results, DIRECTORY / f"{file.stem}.html", profile=chosen.profile)
    if chosen.docs:
        write_docs(results, PAGE)
        say(f"Docs: {paths.on_host(PAGE)}")
    return 0
