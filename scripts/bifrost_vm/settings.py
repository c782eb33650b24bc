# SPDX-License-Identifier: BSD-3-Clause
"""Files of `key = value` lines: VM descriptions and saved rules. See docs/launcher.md.

bifrost_guest/settings.py is a link to this file, so each tool ships it as a module of its own. It
must therefore import nothing of either.

configparser would not do: it forgets line numbers and comments, and takes an indented setting for
more of the one before.
"""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 64 << 10
SHOWN_CHARACTERS = 60
# Converting a file to CRLF twice leaves two CRs.
LINE_END = re.compile(r"\r{0,2}\n|\r")
HEADING = re.compile(r"\[([^]]*)\]\s*(?:[#;].*)?")
# A value that is wholly in quotes, and its comment.
QUOTED = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)')\s*([#;].*)?""")
# In free text: a part in quotes, a quote that is never closed, or the start of a comment. A ' after
# a letter is an apostrophe.
LANDMARK = re.compile(r""""[^"]*"|(?<!\w)'[^']*'|(?P<open>"|(?<!\w)')|(?P<comment>(?<=\s)[#;])""")
SPACED_MARK = re.compile(r"\s[#;]")


class SettingsError(Exception):
    """A file that cannot be used. The message names the place, and the fix."""


def shown(text: str) -> str:
    """Return a user's text as it goes in a message."""
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "...")


class Heading(NamedTuple):
    """A line such as `[eth0]`."""

    line: int
    name: str


class Setting(NamedTuple):
    """A line with a value. The key is in lower case, with hyphens. The comment has its mark."""

    file: Path
    line: int
    key: str
    text: str
    comment: str = ""

    def fault(self, fix: str) -> SettingsError:
        """Return an error that names this line."""
        key = self.key if self.key.isprintable() else shown(self.key)
        place = f"{self.file}:{self.line}: {key[:SHOWN_CHARACTERS]}"
        return SettingsError(f"{place} = {shown(self.text)}: {fix}")


def load(file: Path) -> str:
    """Return a file's text. Bytes that are not text stay, as they do no harm in a comment."""
    with file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{file}: it is longer than {MAX_BYTES >> 10} KiB")
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeError as error:
        raise SettingsError(f"{file}: it is not text; save it as UTF-8") from error


def lines(text: str) -> list[str]:
    """Split a file's text, whatever its line endings."""
    return LINE_END.split(text.rstrip("\r\n"))


def _end_of_word(rest: str) -> int:
    found = re.search("[#;]", rest)
    end = found.start() if found else len(rest)
    if re.fullmatch("[0-9];[0-9]", rest[max(end - 1, 0) : end + 2]):
        raise ValueError("give one number, and put a space before a comment")
    return end


def _end_of_free_text(rest: str) -> int:
    end = len(rest)
    for found in LANDMARK.finditer(rest):
        if found["comment"]:
            end = found.start()
            break
        # Nobody can tell which marks this quote was meant to cover.
        if found["open"] and SPACED_MARK.search(rest):
            raise ValueError(f"close the {found['open']}, or give the comment a line of its own")
    if rest[:end].rstrip().endswith("\\"):
        raise ValueError("a \\ does not continue a line; write the value on one")
    return end


def _value(rest: str, *, free: bool) -> tuple[str, str]:
    """Split what follows the = into the value and the comment."""
    if quoted := QUOTED.fullmatch(rest):
        double, single, comment = quoted.groups("")
        return double + single, comment
    end = _end_of_free_text(rest) if free else _end_of_word(rest)
    return rest[:end].strip(), rest[end:]


def parse(file: Path, text: str, free_text: Container[str] = ()) -> Iterator[Heading | Setting]:
    """Give the headings and the settings, in order.

    A # or ; starts a comment, unless the value is in quotes. The keys in `free_text` take paths and
    the like. There it starts one only after a space, and not within a quoted part of the value.
    """
    for number, whole in enumerate(lines(text), 1):
        line = whole.strip()
        if not line or line[0] in "#;":
            continue
        if heading := HEADING.fullmatch(line):
            yield Heading(number, heading[1].strip())
            continue
        name, equals, rest = line.partition("=")
        if not (name and equals) or re.search("[#;]", name):
            raise SettingsError(f"{file}:{number}: {shown(line)}: write key = value")
        key = name.strip().lower().replace("_", "-")
        try:
            value, comment = _value(rest, free=key in free_text)
        except ValueError as error:
            raise Setting(file, number, key, rest.strip()).fault(str(error)) from error
        yield Setting(file, number, key, value, comment)
