# SPDX-License-Identifier: BSD-3-Clause
"""Which part of the Python may import which."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest
from bifrost import paths

TESTS = paths.CHECKOUT / "tests"
SUBJECTS = {file.parent.name for file in TESTS.glob("*/*.py")} - {"support"}


def imported(file, text):
    """Yield the full name of all that a module imports. `file` is relative to its import root."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(file.parts[:-1]))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_below(root, pattern):
    files = sorted(file.relative_to(root) for file in root.glob(pattern))
    assert files
    return [(file, name) for file in files for name in imported(file, (root / file).read_text())]


def is_borrowed(file, name):
    """Tell whether a file of tests/ takes a rig from where it should not."""
    top, *rest = name.split(".")
    if top == "bifrost" and rest[:1] == ["bench"]:
        return file.parts[0] != "bench" and file.name != "test_benchmark.py"
    if top in SUBJECTS:
        return top != file.parts[0] or any(part.startswith(("test_", "conftest")) for part in rest)
    return top in {"tests", "conftest"}


def test_shared_rigs_come_from_support_or_the_lab():
    assert [pair for pair in imports_below(TESTS, "**/*.py") if is_borrowed(*pair)] == []


@pytest.mark.parametrize(
    ("file", "line", "borrowed"),
    [
        ("tls/test_a.py", "from doctor.control import x", True),
        ("tls/test_a.py", "import doctor.control", True),
        ("tls/test_a.py", "from tls.test_b import x", True),
        ("tls/test_a.py", "from . import test_b", True),
        ("tls/test_a.py", "from bifrost import bench", True),
        ("support/a.py", "from tls import rig", True),
        ("tls/test_a.py", "from tls.rig import x", False),
        ("tls/test_a.py", "from support.host import x", False),
        ("bench/test_a.py", "from bifrost.bench.suite import plan", False),
        ("cipher/test_benchmark.py", "from bifrost.bench.micro import cipher", False),
    ],
)
def test_control_what_counts_as_borrowed(file, line, borrowed):
    (name,) = imported(Path(file), line)
    assert is_borrowed(Path(file), name) == borrowed


def test_the_lab_imports_no_benchmark():
    found = imports_below(paths.CHECKOUT / "scripts", "bifrost/lab/**/*.py")
    assert [(file, name) for file, name in found if name.startswith("bifrost.bench")] == []
