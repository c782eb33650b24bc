# SPDX-License-Identifier: BSD-3-Clause
"""The package and its unit, set up as the manual says, in a guest with systemd."""

import json
from functools import partial

import pytest
from bifrost import paths
from bifrost.lab.process import wait_for
from bifrost.package import release

from valve.guests import succeeds

pytestmark = pytest.mark.full

INIT = paths.CHECKOUT / "scripts/guest/init-systemd"
NO_VM = ("-global", "x86_64-cpu.hypervisor=off")
LOG = "journalctl --sync; journalctl -o cat -t bifrost-valve"
# Only the kernel's own threads have no memory.
THREADS = "ps -eLo psr=,vsz=,comm="
# The second valve stands in for another machine, and has no core to spare.
ENDS = {
    "web": (1, "store", 2, "outside-cpu = 1"),
    "store": (2, "web", 1, "outside-cpu = 0\nisolated-core = no"),
}
# An emulated CPU that spins would starve the other.
SET_UP = """
cd /etc/bifrost-valve
openssl req -x509 -newkey ed25519 -nodes -days 730 -subj /CN={0} -keyout {0}.key -out {0}.pem
cat >{0}.conf <<END
version = 1
inside = net_tap0,iface=tap0
outside = interface:{0}
address = 192.0.2.{1}/24
certificate = {0}.pem
key = {0}.key
rate = 240 kbit/s
wait = sleep
inside-cpu = 0
{4}
[peer {2}]
address = 192.0.2.{3}
certificate = {2}.pem
networks = 10.99.0.{3}
END
ip netns add {0}; ip netns add {0}-sandbox
ip netns exec {0} sysctl -q net.ipv6.conf.default.disable_ipv6=1
ip link set {0} netns {0} up
mkdir /etc/systemd/system/bifrost-valve@{0}.service.d
printf '[Service]\\nNetworkNamespacePath=/run/netns/{0}\\n' \\
    >/etc/systemd/system/bifrost-valve@{0}.service.d/namespace.conf
"""


@pytest.fixture
def debs(switch):
    folder = switch.directory / "debs"
    folder.mkdir()
    release.build(folder, release.VERSION, with_kernel=False)
    return folder


def install(guest, debs):
    guest.run(f"systemctl start sysinit.target; dpkg -i {debs}/bifrost-valve_*.deb")
    guest.run("ip link add web type veth peer store")
    for name, fields in ENDS.items():
        guest.run(SET_UP.format(name, *fields))


def is_up(guest, name):
    if succeeds(guest, f"systemctl is-failed bifrost-valve@{name}"):
        pytest.fail(guest.run(LOG))
    return succeeds(guest, f"bifrost-valve status {name}")


def unit(guest, name):
    return guest.run(f"systemctl show -P {name} bifrost-valve@web").strip()


def test_the_unit_refuses_a_shared_core_and_works_with_the_options_that_it_names(boot, debs):
    with boot(cmdline=f"init={INIT}", cpus=2, qemu=NO_VM) as guest:
        install(guest, debs)
        guest.run("systemctl start bifrost-valve@web")
        wait_for("the refusal", lambda: unit(guest, "ActiveState") == "failed")
        assert (unit(guest, "ExecMainStatus"), unit(guest, "NRestarts")) == ("2", "0")
        _, options, _ = guest.run(LOG).split("`")

    with boot(cmdline=f"init={INIT} {options}", cpus=2, qemu=NO_VM) as guest:
        install(guest, debs)
        guest.run("systemctl enable --now bifrost-valve@web bifrost-valve@store")
        for name, (number, *_) in ENDS.items():
            wait_for("the peer", partial(is_up, guest, name))
            guest.run(
                f"ip -n {name} link set tap0 netns {name}-sandbox up\n"
                f"ip -n {name}-sandbox address add 10.99.0.{number}/24 dev tap0"
            )
        ping = partial(succeeds, guest, "ip netns exec web-sandbox ping -c1 -w2 10.99.0.2")
        wait_for("an answer", ping)
        assert json.loads(guest.run("bifrost-valve status --json web"))["counters"]["pushed_bytes"]

        pid = unit(guest, "MainPID")
        threads = (line.split(None, 2) for line in guest.run(THREADS).splitlines())
        on_core = [name for cpu, size, name in threads if cpu == "1" and int(size)]
        assert on_core == ["valve-outside"]
        assert "VmLck:\t       0 kB" not in guest.read(f"/proc/{pid}/status")

        guest.run(f"kill -KILL {pid}")
        wait_for("a restart", lambda: unit(guest, "NRestarts") == "1")
        assert not ping()
        guest.run("dpkg --purge bifrost-valve; test -s /etc/bifrost-valve/web.key")
        assert unit(guest, "ActiveState") != "active"
