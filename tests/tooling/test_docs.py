# SPDX-License-Identifier: BSD-3-Clause
"""The manual's links, anchors and paths lead somewhere."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest
from bifrost import paths

PAGES = sorted([*paths.CHECKOUT.glob("*.md"), *paths.CHECKOUT.glob("docs/*.md")])
FOLDERS = "docs|examples|guest-config|kernel|ovs-dpdk-prpr|packaging|patches|programs|scripts|tests"
# Linux has a kernel/ too.
IN_LINUX = {"kernel/dma/direct.c"}


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """Spell them as GitHub does."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def missing_paths(page: Path) -> Iterator[str]:
    for name in re.findall(rf"(?<![\w./-])(?:{FOLDERS})/[\w./-]*\w", page.read_text()):
        if name not in IN_LINUX and not any(paths.CHECKOUT.glob(name.replace("LINE", "*"))):
            yield name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page: Path) -> None:
    assert [*broken_links(page), *missing_paths(page)] == []


def test_what_is_broken_is_found(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text(
        "## 1. What's `here`\n```\n# comment\n```\n"
        "[a](#1-whats-here) [b](page.md#comment) [c](lost.md) `tests/tooling/` `tests/lost.py`\n"
    )
    assert list(broken_links(page)) == ["page.md#comment", "lost.md"]
    assert list(missing_paths(page)) == ["tests/lost.py"]


def test_the_readme_leads_to_every_page() -> None:
    readme = (paths.CHECKOUT / "README.md").read_text()
    assert [page.name for page in PAGES if f"{page.name})" not in readme] == ["README.md"]
