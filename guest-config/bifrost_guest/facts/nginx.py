# SPDX-License-Identifier: BSD-3-Clause
"""What a running nginx's configuration says about TLS.

Its connections to upstreams usually last for one request, so a look at the sockets misses them.
`nginx -T` would mean running, as root, whichever program has taken that name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from .openssl import has_ktls_option
from .processes import Process

DEFAULT_FILE = "/etc/nginx/nginx.conf"
# A comment, a string in either kind of quotes, punctuation, or a bare word.
TOKEN = re.compile(
    r"""#[^\n]*|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([;{}])|((?:\\.|\$\{|[^\s;{])+)""",
    re.DOTALL,
)
TLS_SCHEMES = {"proxy": "https://", "grpc": "grpcs://", "uwsgi": "suwsgi://"}
LOOPBACK = re.compile(r"unix:|127\.|\[::1\]|localhost(:|$)")
# A file may include itself. Each is charged at least a page.
MAX_BYTES, PAGE_BYTES = 32 << 20, 4096


class Block(NamedTuple):
    """The words before a brace, and the simple directives inside."""

    head: list[str]
    parent: Block | None
    directives: list[list[str]]

    def values(self, name: str) -> list[list[str]]:
        """Return the arguments of each directive of that name."""
        return [words[1:] for words in self.directives if words[0] == name and words[1:]]

    def inherited(self, name: str) -> list[list[str]]:
        """Return the values of the nearest block that has any."""
        block: Block | None = self
        while block and not block.values(name):
            block = block.parent
        return block.values(name) if block else []


class Upstream(NamedTuple):
    """A directive such as proxy_pass that leaves the guest with TLS. `module` is its first part."""

    module: str
    url: str
    ktls: bool


class Configuration(NamedTuple):
    """Only the http block is read."""

    tls_ports: set[int]
    upstreams: list[Upstream]


def _statements(text: str) -> Iterator[tuple[list[str], str]]:
    """Yield each statement's words, and the mark that ends it."""
    words: list[str] = []
    for token in TOKEN.finditer(text):
        if token[3]:
            yield words, token[3]
            words = []
        elif token.lastindex:
            words.append(token[token.lastindex])


def _expanded(process: Process, main: PurePosixPath) -> Iterator[tuple[list[str], str]]:
    """Yield the statements, with each included file's in place of its `include`."""
    stack, room = [_statements(process.read_file(str(main)))], MAX_BYTES
    while stack:
        words, mark = next(stack[-1], ([], ""))
        if not mark:
            stack.pop()
        elif mark == ";" and words[:-1] == ["include"]:
            for file in reversed(process.files(str(main.parent / words[-1]))):
                text = process.read_file(file)
                if (room := room - max(len(text), PAGE_BYTES)) < 0:
                    return
                stack.append(_statements(text))
        else:
            yield words, mark


def _http_blocks(process: Process, main: PurePosixPath) -> list[Block]:
    blocks: list[Block] = []
    path = [Block([], None, [])]
    for words, mark in _expanded(process, main):
        if mark == "{":
            path.append(Block(words, path[-1], []))
            if path[1].head == ["http"]:
                blocks.append(path[-1])
        elif mark == "}":
            path = path[:-1] or path
        elif words:
            path[-1].directives.append(words)
    return blocks


def _tls_ports(blocks: list[Block]) -> Iterator[int]:
    for block in blocks:
        for address, *options in block.values("listen"):
            if "ssl" in options:
                port = re.search(r"(?:^|:)([0-9]{1,5})$", address)
                yield int(port[1]) if port else 80


def _upstreams(blocks: list[Block]) -> Iterator[Upstream]:
    groups = {
        block.head[-1]: [address for address, *_ in block.values("server")]
        for block in blocks
        if block.head[:-1] == ["upstream"]
    }
    for block in blocks:
        for module, scheme in TLS_SCHEMES.items():
            for url, *_ in block.values(f"{module}_pass"):
                host = url[len(scheme) :].partition("/")[0]
                stays = all(map(LOOPBACK.match, groups.get(host, [host])))
                if url.lower().startswith(scheme) and not stays:
                    commands = block.inherited(f"{module}_ssl_conf_command")
                    options = (each[-1] for each in commands if each[0].lower() == "options")
                    yield Upstream(module, url, any(map(has_ktls_option, options)))


def _main_file(master: Process) -> PurePosixPath:
    words = master.arguments()
    options = dict(zip(words, words[1:]))
    return PurePosixPath("/", options.get("-p", ""), options.get("-c", DEFAULT_FILE))


def read_configuration(process: Process) -> Configuration | None:
    """Take the master or a worker. Return None if we cannot read its files."""
    parent = process.parent()
    master = parent if parent and "worker" in process.arguments()[:2] else process
    blocks = _http_blocks(master, _main_file(master))
    return Configuration(set(_tls_ports(blocks)), list(_upstreams(blocks))) if blocks else None
