# SPDX-License-Identifier: BSD-3-Clause
"""The options of `make bench-training`. The host reads them too, to fetch what they need."""

import argparse
import os
from collections.abc import Callable

from . import pytorch
from .errors import BifrostError
from .sandbox import Access

ALL_REDUCE, DDP = "all-reduce", "ddp"
UNPROTECTED, WIREGUARD = LINKS = ("unprotected", "wireguard")
KIB_PER_MIB = 1024


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.strip().isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return int(text)

    return number


def _several(number: Callable[[str], int]) -> Callable[[str], list[int]]:
    return lambda text: sorted({number(word) for word in text.split(",")})


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="make bench-training ARGS=",
        description="Measure data-parallel training. docs/training.md has the method.",
    )
    parser.add_argument("part", nargs="?", choices=(ALL_REDUCE, DDP), help="run only this part")
    parser.add_argument("--link", choices=LINKS, help="count the all-reduce only over this link")

    def add(part: str, *options: tuple[str, Callable[[str], object], str, str]) -> None:
        group = parser.add_argument_group(part)
        for name, kind, default, meaning in options:
            group.add_argument(name, type=kind, default=default, help=f"{meaning} ({default})")

    add(
        ALL_REDUCE,
        ("--ranks", _several(_between(2, 8)), "2,4", "the numbers of guests"),
        ("--mib", _between(1, 256), "4", "the gradient's size"),
        ("--buckets", _several(_between(1, 1 << 18)), "16,128,1024,4096", "their sizes in KiB"),
        ("--runs", _between(1, 100), "3", "how many times each is counted"),
    )
    add(
        DDP,
        ("--model", str, pytorch.DEFAULT_MODEL, "a language model on Hugging Face, or a folder"),
        ("--steps", _between(2, 1000), "12", "the timed steps of each kind"),
        ("--batch", _between(1, 64), "2", "the sequences in each rank's step"),
        ("--mbit", _between(10, 100_000), "500", "the wire's rate each way, in Mbit/s"),
        ("--mtu", _between(1280, 9000), "9000", "the size of the wire's packets"),
    )
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    """Read the options. `parts` and `links` list what to run."""
    parser = _parser()
    chosen = parser.parse_args(arguments)
    chosen.parts = [chosen.part] if chosen.part else [ALL_REDUCE, DDP]
    chosen.links = [chosen.link] if chosen.link else LINKS
    for bucket in chosen.buckets:
        if chosen.mib * KIB_PER_MIB % bucket:
            parser.error(f"--buckets: {bucket} KiB does not divide --mib {chosen.mib}")
    return chosen


def prepare(arguments: list[str]) -> Access:
    """Fetch PyTorch and the model, if these arguments will use them."""
    chosen = parse(arguments)
    if DDP not in chosen.parts:
        return Access([])
    if os.geteuid():
        raise BifrostError(
            f"{DDP} needs root, to give the valves real-time priority; "
            f"use sudo, or ARGS={ALL_REDUCE}"
        )
    return Access(pytorch.mounts(chosen.model))
