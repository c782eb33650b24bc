# SPDX-License-Identifier: BSD-3-Clause
"""Whether OpenSSL's configuration turns kTLS on for a process.

libcrypto could tell exactly, but it would load into this process any module that the file names.
"""

from __future__ import annotations

import re

from .processes import Process

SYSTEM_FILE = "/etc/ssl/openssl.cnf"
INCLUDE = re.compile(r"^[ \t]*\.include[ \t=]+(/[^\s#]+)", re.MULTILINE)
OPTIONS = re.compile(r"^[ \t]*(?:\w+\.)?Options[ \t]*=([^#\n]*)", re.MULTILINE | re.IGNORECASE)
MAX_FILES = 100


def has_ktls_option(options: str) -> bool:
    """Tell whether a value of OpenSSL's Options command turns kTLS on."""
    return "ktls" in (each.strip("+ \t\r\"'").lower() for each in options.split(","))


def file_with_ktls(process: Process) -> str | None:
    """Return the file, of those that the process's OpenSSL reads, that has the option."""
    waiting = [process.variable("OPENSSL_CONF") or SYSTEM_FILE]
    for _ in range(MAX_FILES):
        if not waiting:
            break
        text = process.read_file(path := waiting.pop())
        if any(map(has_ktls_option, OPTIONS.findall(text))):
            return path
        for name in INCLUDE.findall(text):
            waiting += [name, *process.files(f"{name}/*.cnf"), *process.files(f"{name}/*.conf")]
    return None
