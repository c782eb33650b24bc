# SPDX-License-Identifier: BSD-3-Clause
"""The file of saved rules; see docs/guest-rules.md."""

from __future__ import annotations

import argparse
import os
import re
import stat
import tempfile
from pathlib import Path

from .. import settings
from ..command import UserError
from ..settings import Heading, Setting, SettingsError, shown
from .values import DEFAULTS, PRESETS, RULES, Rules, combine

VERSION = "1"
NEW_FILE = f"# For `bifrostctl rules restore`; see bifrostctl(1).\nversion = {VERSION}\n"
NAMES = {rule.option: name for name, rule in RULES.items()}


class Section:
    """The settings for one interface, or those above the first heading."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.preset: str | None = None
        self.given: Rules = {}

    def rules(self) -> Rules:
        """Return what `rules set` would make of the settings, after a reset."""
        return combine(DEFAULTS, self.preset, self.given)

    def add(self, line: int, key: str, value: str) -> None:
        """Take a setting."""
        if key in self.lines:
            raise ValueError(f"{key} is already set on line {self.lines[key]}")
        if key in NAMES:
            try:
                self.given[NAMES[key]] = RULES[NAMES[key]].read(value)
            except argparse.ArgumentTypeError as error:
                raise ValueError(f"{key} {error}") from error
        elif key != "preset":
            raise ValueError(f"{shown(key)} is not a rule; use preset, {', '.join(NAMES)}")
        elif value.lower() in PRESETS:
            self.preset = value.lower()
        else:
            raise ValueError(f"preset {shown(value)} is not {' or '.join(PRESETS)}")
        self.lines[key] = line


class RulesFile:
    """A file's meaning, with its text, so that saving can keep the comments."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.lines = settings.lines(text)
        self.common = Section(0)
        self.sections: dict[str, Section] = {}
        self._current = self.common
        self._versioned = False
        self._comments: dict[int, str] = {}
        for entry in settings.parse(path, text):
            try:
                self._take(entry)
            except ValueError as error:
                raise self.error(entry.line, str(error)) from error
        if not self._versioned:
            raise self.error(1, f"the first setting must be `version = {VERSION}`")

    def error(self, line: int, problem: str) -> UserError:
        """Return an error that names a line."""
        return UserError(f"{self.path}:{line}: {problem}")

    def _take(self, entry: Heading | Setting) -> None:
        if not self._versioned:
            if isinstance(entry, Heading) or entry.key != "version":
                raise ValueError(f"the first setting must be `version = {VERSION}`")
            if entry.text != VERSION:
                unknown = shown(entry.text)
                raise ValueError(f"version {unknown} is unknown; this bifrostctl reads {VERSION}")
            self._versioned = True
        elif isinstance(entry, Heading):
            name = entry.name
            if not re.fullmatch(r"[^\s/:]{1,15}", name):
                raise ValueError(f"{shown(name)} is not the name of an interface, such as eth0")
            if name.lower() in self.sections:
                raise ValueError(f"[{name}] is already on line {self.sections[name.lower()].line}")
            self._current = self.sections[name.lower()] = Section(entry.line)
        else:
            self._current.add(entry.line, entry.key, entry.text)
            self._comments[entry.line] = entry.comment

    def rules_for(self, interface: str) -> Rules | None:
        """Return an interface's rules, or None if the file has nothing for it."""
        if section := self.sections.get(interface.lower()):
            return section.rules()
        return self.common.rules() if self.common.lines else None

    def with_rules(self, interface: str, rules: Rules) -> RulesFile:
        """Return the file with these rules for an interface, and all else as it was."""
        lines = list(self.lines)
        if not (section := self.sections.get(interface.lower())):
            lines += ["", f"[{interface}]"]
            section = Section(len(lines))
        added = []
        for key, name in NAMES.items():
            setting = f"{key} = {RULES[name].write(rules[name])}"
            if number := section.lines.get(key):
                comment = self._comments[number]
                lines[number - 1] = f"{setting}  {comment}" if comment else setting
            else:
                added.append(setting)
        end = max([section.line, *section.lines.values()])
        return RulesFile(self.path, "\n".join(lines[:end] + added + lines[end:]))

    def write(self) -> None:
        """Replace the file in one step, so that a crash leaves the old one."""
        data = "\n".join([*self.lines, ""]).encode("utf-8", "surrogateescape")
        if len(data) > settings.MAX_BYTES:
            limit = settings.MAX_BYTES >> 10
            raise UserError(f"{self.path} would be longer than {limit} KiB; shorten its comments")
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o644
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with os.fdopen(descriptor, "wb") as new:
                new.write(data)
                new.flush()
                os.fchmod(descriptor, mode)
                os.fsync(descriptor)
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)


def load(path: Path) -> RulesFile:
    """Read a file."""
    try:
        return RulesFile(path, settings.load(path))
    except SettingsError as error:
        raise UserError(str(error)) from error


def load_or_start(path: Path) -> RulesFile:
    """Read a file that is about to be written."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file")
    return load(path) if path.exists() and path.stat().st_size else RulesFile(path, NEW_FILE)
