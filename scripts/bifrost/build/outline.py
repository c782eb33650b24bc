# SPDX-License-Identifier: BSD-3-Clause
"""The Linux series by topic, as patches/outline lists it. This runs on the host."""

import email
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .. import paths
from ..errors import BifrostError

OUTLINE = paths.CHECKOUT / "patches/outline"
ENTRY = re.compile(r"\s+(?P<subject>.*?)(?: \[(?P<line>[\d.]+)\])?")
DIFF = re.compile(r"^diff --git a/\S+ b/(\S+)\n", re.MULTILINE)


def subject(patch: str) -> str:
    """Return a patch's subject, without its [PATCH] prefix."""
    unfolded = " ".join(email.message_from_string(patch)["Subject"].split())
    return unfolded.split("] ", 1)[-1]


def diffs(patch: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each file that a patch touches, with its part of the patch."""
    _, *parts = DIFF.split(patch)
    return zip(parts[::2], parts[1::2])


def changed(diff: str, signs: str = "+") -> list[str]:
    """Return the lines of one file's diff that begin with one of the signs, without it."""
    hunks = diff.partition("\n@@ ")[2]
    return [text[1:] for text in hunks.split("\n")[1:] if text.startswith(tuple(signs))]


def topics(line: str) -> dict[str, str]:
    """Return the topic of each patch that a kernel line should have, by subject and in order."""
    found, topic = {}, ""
    for text in OUTLINE.read_text("utf-8").splitlines():
        if entry := ENTRY.fullmatch(text):
            if entry["line"] in (None, line):
                found[entry["subject"]] = topic
        elif text and not text.startswith("#"):
            topic = text
    return found


def changed_lines(line: str, patches: list[Path]) -> Counter[str]:
    """Return how many lines each topic adds to Linux's own files, or removes from them."""
    listed = topics(line)
    counts: Counter[str] = Counter()
    ours = set()
    for file in patches:
        patch = file.read_text("utf-8")
        if subject(patch) not in listed:
            raise BifrostError(f'add "{subject(patch)}" to patches/outline')
        for name, diff in diffs(patch):
            if diff.startswith("new file"):
                ours.add(name)
            counts[listed[subject(patch)]] += 0 if name in ours else len(changed(diff, "+-"))
    return counts
