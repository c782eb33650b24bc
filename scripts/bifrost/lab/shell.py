# SPDX-License-Identifier: BSD-3-Clause
"""`make shell`: a guest with its console on the terminal."""

import argparse
import subprocess
from contextlib import ExitStack

from bifrost_vm.platforms import PLATFORMS, Host

from ..build import kernel
from ..steps import say
from .guest import Guest
from .machine import DEFAULT_POOL, Machine, choose_platform
from .switch import PEER_IPV4, Switch


def main(arguments: list[str]) -> int:
    """Run a guest until its shell ends."""
    parser = argparse.ArgumentParser(prog="make shell ARGS=")
    parser.add_argument("--kernel", choices=kernel.FLAVOURS, default="bifrost")
    parser.add_argument(
        "--platform", choices=("auto", *PLATFORMS), default=Host().best(encrypting=False)
    )
    parser.add_argument("--zcio", default=DEFAULT_POOL, help="the value of zcio=")
    parser.add_argument("--prpr", default="guest", help="the value of options:prpr")
    parser.add_argument("--cpus", type=int, default=1, choices=range(1, 17), metavar="1..16")
    parser.add_argument("--append", default="", help="more words for the kernel's command line")
    chosen = parser.parse_args(arguments)
    machine = Machine(
        kernel=chosen.kernel,
        platform=choose_platform(chosen.platform),
        zcio=chosen.zcio,
        cmdline=f"LAB_SHELL=1 {chosen.append}",
        cpus=chosen.cpus,
        queues=chosen.cpus,
        port={"prpr": chosen.prpr},
    )
    with Switch() as switch, ExitStack() as cleanup:
        guest = Guest(switch, machine)
        argv = guest.plug(cleanup, "stdio,signal=off")
        kind = f"A real CVM on {machine.platform}" if machine.encrypted else "An emulated CVM"
        say(f"==> {kind} at {guest.ipv4}; its peer is {PEER_IPV4}. Leave with `exit`.")
        return subprocess.run(argv, check=False).returncode
