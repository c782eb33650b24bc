# SPDX-License-Identifier: BSD-3-Clause
"""JSON as dataclasses. What does not fit is a ValueError that says where it is."""

import json
import reprlib
import typing
from collections import Counter
from dataclasses import is_dataclass
from functools import cache
from typing import Any

# Sums and ratios of such numbers stay finite.
LARGEST = 1e18
MAX_CHARACTERS = 1 << 20

_hints = cache(typing.get_type_hints)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"an object has {reprlib.repr(name)} twice; remove one")
    return found


def parse(data: bytes) -> Any:  # noqa: ANN401
    """Return plain values."""
    return json.loads(data, object_pairs_hook=_unique)


def _text(value: str, place: str) -> str:
    # JSON can spell half of a surrogate pair, which nothing can print.
    if len(value) > MAX_CHARACTERS or value.encode(errors="replace").decode() != value:
        raise ValueError(f"{place}: {reprlib.repr(value)} is not text of up to 1 MiB")
    return value


def convert(kind: Any, value: Any, place: str = "") -> Any:  # noqa: ANN401
    """Return a plain value as that type. `place` is its path, as jq writes it."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is type(value) is str:
        return _text(value, place)
    if kind in {int, float} and type(value) in {int, kind} and abs(value) <= LARGEST:
        return kind(value)
    if origin is list and isinstance(value, list):
        return [convert(parts[0], item, f"{place}[{index}]") for index, item in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {
            _text(name, place): convert(parts[1], item, f"{place}[{name!r:.60}]")
            for name, item in value.items()
        }
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        hints = _hints(kind)
        if missing := [name for name in hints if name not in value]:
            raise ValueError(f"{place or '.'}: {missing[0]!r} is missing")
        return kind(
            **{name: convert(hints[name], value[name], f"{place}.{name}") for name in hints}
        )
    limit = f", within ±{LARGEST:g}" if kind in {int, float} else ""
    raise ValueError(f"{place or '.'}: {reprlib.repr(value)} is not of type {kind.__name__}{limit}")
