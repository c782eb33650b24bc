# SPDX-License-Identifier: BSD-3-Clause
"""Properties of the `key = value` reader that the launcher and bifrostctl share."""

import shutil
from pathlib import Path

import bifrost_guest.settings
import hypothesis
import pytest
from bifrost import paths
from bifrost.steps import output
from bifrost_guest.command import UserError
from bifrost_guest.rules import file as rules_file
from bifrost_vm import description, settings
from bifrost_vm.description import DescriptionError
from bifrost_vm.settings import Heading, SettingsError
from hypothesis import given, strategies

repeatable = hypothesis.settings(
    database=None,
    derandomize=True,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
AWKWARD = "ab1 \t#;=\"'\\[]é"


def text(without="", **sizes):
    return strategies.text([letter for letter in AWKWARD if letter not in without], **sizes)


spaces = strategies.text(" \t", max_size=2)
comments = strategies.sampled_from(["", " # it's", '\t; "so', " #; a = b"])
# Such as a#b, and a="b ; c".
words = strategies.builds(
    "a{}{}".format,
    text(without=" \t\"'\\"),
    strategies.just("") | text(without='"').map('="{}"'.format),
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("settings") / "file"


def value_of(rest):
    (setting,) = settings.parse(Path("file"), f"key ={rest}", {"key"})
    return setting.text


def test_both_tools_have_the_same_reader():
    assert Path(settings.__file__).samefile(bifrost_guest.settings.__file__)


@pytest.mark.parametrize(
    ("directory", "program"), [("scripts", "bifrost-vm"), ("guest-config", "bifrostctl")]
)
def test_a_copy_of_either_tool_runs_without_the_other(directory, program, tmp_path):
    copy = shutil.copytree(paths.CHECKOUT / directory, tmp_path / directory)
    assert "usage:" in output(["python3", "-S", "-E", "-B", copy / program, "--help"])


@repeatable
@given(strategies.data(), strategies.sampled_from("\"'"), spaces, comments)
def test_quotes_keep_any_text(data, quote, space, comment):
    value = data.draw(text(without=quote))
    assert value_of(f"{space}{quote}{value}{quote}{comment}") == value


@repeatable
@given(strategies.lists(words, min_size=1, max_size=4), spaces, comments)
def test_words_with_quoted_parts_are_kept_whole(parts, space, comment):
    value = " ".join(parts)
    assert value_of(f"{space}{value}{comment}") == value


@repeatable
@given(text(without="'"))
def test_a_value_is_never_cut_inside_quotes(rest):
    try:
        value = value_of(f"a{rest}")
    except SettingsError as error:
        assert str(error).startswith("file:1: key = ")  # noqa: PT017
    else:
        dropped = f"a{rest}".removeprefix(value).strip()
        assert not dropped or (dropped[0] in "#;" and value.count('"') % 2 == 0)


@repeatable
@given(
    strategies.lists(strategies.tuples(words, spaces, comments), max_size=4),
    strategies.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    strategies.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]),
)
def test_how_it_was_saved_changes_no_value_and_no_line_number(file, rows, newline, encoding):
    lines = [f"{space}My_Key{space}={space}{word}{comment}" for word, space, comment in rows]
    file.write_bytes(newline.join(["[ top ] # a = b", *lines]).encode(encoding))
    heading, *found = settings.parse(file, settings.load(file), {"my-key"})
    assert heading == Heading(1, "top")
    wanted = [(number, "my-key", word) for number, (word, *_) in enumerate(rows, 2)]
    assert [(each.line, each.key, each.text) for each in found] == wanted


@repeatable
@given(
    strategies.sampled_from(["", "disk = raw ", "append =", "socket =", "qemu =", "timeout ="]),
    strategies.binary(max_size=20) | text().map(str.encode),
)
def test_anything_is_read_or_refused_with_its_place(file, start, rest):
    for load, head, error in (
        (description.load, "name = a\nplatform = kvm\nkernel = k\n", DescriptionError),
        (rules_file.load, "", UserError),
    ):
        file.write_bytes(f"version = 1\n{head}{start}".encode() + rest)
        try:
            load(file)
        except error as refusal:
            assert str(refusal).startswith(f"{file}:")  # noqa: PT017
