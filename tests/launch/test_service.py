# SPDX-License-Identifier: BSD-3-Clause
"""A guest's life under real QEMU. The guest is support/small_guest.c, which lists its keys."""

import json
import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import sys
import termios
from contextlib import ExitStack
from pathlib import Path

import pytest
from bifrost import paths
from bifrost.build import kernel
from bifrost.lab.channel import Channel
from bifrost.lab.machine import INIT
from bifrost.lab.process import TIMEOUT, Daemon, wait_for
from bifrost.steps import output
from bifrost_vm import tap

from support import small_guest

PROGRAM = paths.CHECKOUT / "scripts/bifrost-vm"
FLOOD = ("." * 63 + "\n") * 5000
CUT = "so its power was cut"
NOBODY = 65534

needs_users = pytest.mark.skipif(
    Path("/proc/self/uid_map").read_text().split()[2] == "1", reason="needs more than one user id"
)


@pytest.fixture(scope="module")
def small_kernel(tmp_path_factory):
    return small_guest.build(tmp_path_factory.mktemp("guest") / "guest")


@pytest.fixture
def cleanup(described):
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def bridge():
    output(["ip", "link", "add", "name", "service0", "up", "type", "bridge"])
    yield "service0"
    output(["ip", "link", "delete", "service0"])


@pytest.fixture
def described(describe, small_kernel, bridge, monkeypatch, tmp_path):
    """Write the description of the guest `web`, where the service would look for it."""
    monkeypatch.setenv("BIFROST_VM_CONFIG_DIR", str(tmp_path))
    small = {"kernel": small_kernel, "memory": "128M", "zcio": "off"}
    yield lambda **keys: describe(**{"network": "tap", "bridge": bridge, **small, **keys})
    wait_for("QEMU's tap to go", lambda: "web" not in tap.devices())


def kill(process):
    process.kill()
    process.wait()


class Guest(Daemon):
    def text(self):
        return self.log.read_text(errors="replace")

    def expect(self, text, count=1):
        def seen():
            ended = self.process.poll() is not None
            found = self.text().count(text) >= count
            assert found or not ended, self.text()
            return found

        wait_for(repr(text), seen)

    def attach(self):
        client = socket.socket(socket.AF_UNIX)
        client.connect(f"{os.environ['BIFROST_VM_RUN_DIR']}/web/console")
        return client

    def press(self, key):
        acknowledged = f"key {ord(key):02x}"
        before = self.text().count(acknowledged)
        with self.attach() as client:
            client.sendall(key.encode())
        self.expect(acknowledged, before + 1)

    def end(self):
        return self.process.wait(TIMEOUT)


@pytest.fixture
def start(described, cleanup, tmp_path):
    def run(*options, until="booted", **keys):
        described(**keys)
        log = tmp_path / f"log{len(list(tmp_path.glob('log*')))}"
        guest = Guest("bifrost-vm", [PROGRAM, "start", *options, "web"], log)
        cleanup.callback(kill, guest.process)
        guest.expect(until)
        return guest

    return run


@pytest.fixture
def status(bifrost_vm):
    def ask(word="web"):
        done = bifrost_vm("status", "--json", word)
        answer = json.loads(done.stdout)
        assert done.returncode == (answer["state"] != "running")
        return answer

    return ask


class Terminal:
    """A command on a terminal of its own."""

    def __init__(self, cleanup, *arguments):
        self.master, self.slave = pty.openpty()
        self.settings = termios.tcgetattr(self.slave)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = subprocess.Popen(["setsid", "--ctty", PROGRAM, *arguments], **streams)
        cleanup.callback(os.close, self.slave)
        cleanup.callback(kill, self.process)
        self.shown = b""

    def expect(self, text):
        while text.encode() not in self.shown:
            assert select.select([self.master], [], [], TIMEOUT)[0], self.shown
            self.shown += os.read(self.master, 4096)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def end(self):
        code = self.process.wait(TIMEOUT)
        assert termios.tcgetattr(self.slave) == self.settings
        return code


def as_nobody(*arguments):
    argv = [sys.executable, "-B", PROGRAM, *arguments]
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": ()}
    return subprocess.run(argv, capture_output=True, text=True, check=False, **user)


def gone(pid):
    """A process shows as a zombie once its first thread ends, but the last one closes its files."""
    try:
        facts = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return "State:\tZ" in facts and "Threads:\t1\n" in facts


def test_a_guest_starts_once_and_stops_cleanly(start, status, bifrost_vm, tmp_path):
    guest = start()
    guest.press("l")
    running = status()
    assert (running["state"], running["pid"]) == ("running", guest.process.pid)
    assert running["description"] == str(tmp_path / "web.conf")
    listed = json.loads(bifrost_vm("list", "--json").stdout)
    assert [{"version": listed["version"], **one} for one in listed["guests"]] == [running]

    again = bifrost_vm("start", "web")
    assert (again.returncode, "running under the name web" in again.stderr) == (1, True)
    assert status() == running

    done = bifrost_vm("stop", "web")
    assert (done.returncode, done.stderr.endswith("web has shut down\n")) == (0, True)
    assert gone(running["qemu_pid"])
    assert (guest.end(), "last words" in guest.text()) == (0, True)
    assert status()["state"] == "stopped"
    assert bifrost_vm("stop", "web").returncode == 0
    assert bifrost_vm("console", "web").returncode == 1


def test_sigterm_waits_for_a_guest_that_does_not_listen_yet(start, status, monkeypatch, cleanup):
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(f"\0manager{os.getpid()}")
    manager.settimeout(TIMEOUT)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@manager{os.getpid()}")
    guest = start()
    assert b"READY=1" in manager.recv(1024)
    guest.process.terminate()
    assert b"EXTEND_TIMEOUT_USEC" in manager.recv(1024)
    # Unlike a second Ctrl-C, this does not cut the power.
    guest.process.terminate()
    assert status()["state"] == "stopping"
    guest.press("l")
    assert (guest.end(), "last words" in guest.text()) == (0, True)


def test_a_deaf_guest_has_its_power_cut(start, bifrost_vm):
    guest = start()
    done = bifrost_vm("stop", "--timeout", "1", "web")
    assert (done.returncode, CUT in done.stderr) == (3, True)
    assert (guest.end(), CUT in guest.text(), "last words" in guest.text()) == (3, True, False)


def test_a_reboot_keeps_the_console_and_the_first_description(start, status, tmp_path, cleanup):
    guest = start(queues=2)
    first = status()
    watcher = cleanup.enter_context(guest.attach())
    file = tmp_path / "web.conf"
    file.write_text("nonsense")
    assert status(file)["description_state"] == "changed"
    file.unlink()
    guest.press("r")
    guest.expect("booted", 2)
    second = status(file)
    assert (second["restarts"], second["description_state"]) == (1, "deleted")
    assert second["qemu_pid"] != first["qemu_pid"]
    guest.press("o")
    assert guest.end() == 0
    seen = watcher.makefile("rb").read()
    # What came before the attachment must not make a terminal answer.
    assert seen == b"booted\nkey 72\n\x1b[6nbooted\nkey 6f\nlast words\n"


def test_a_killed_launcher_leaves_nothing_in_the_way(start, status, bifrost_vm):
    guest = start()
    qemu = status()["qemu_pid"]
    kill(guest.process)
    wait_for("QEMU's end", lambda: gone(qemu))
    assert status()["state"] == "killed"
    kill(start().process)
    wait_for("the remains to go", lambda: bifrost_vm("stop", "web").returncode == 0)
    assert status()["state"] == "stopped"


def test_ctrl_c_goes_to_the_guest_and_the_escape_key_detaches(start, status, cleanup):
    guest = start()
    terminal = Terminal(cleanup, "console", "web")
    terminal.expect("booted")
    terminal.type("\x03")
    terminal.expect("key 03")
    terminal.type("\x1d")
    assert terminal.end() == 0
    assert status()["state"] == "running"
    assert ("key 03" in guest.text(), "key 1d" in guest.text()) == (True, False)


@pytest.mark.full
class TestRarerEvents:
    def test_a_reader_that_stalls_costs_the_log_nothing(self, start, cleanup):
        guest = start()
        stalled = cleanup.enter_context(guest.attach())
        guest.press("f")
        guest.press("f")
        guest.expect("flooded", 2)
        assert guest.text().count(FLOOD) == 2
        guest.press("o")
        assert stalled.makefile("rb").read().endswith(b"last words\n")

    def test_a_log_that_is_full_does_not_hold_the_guest_up(self, start, cleanup):
        guest = start(console="/dev/full", until="No space left")
        cleanup.enter_context(guest.attach()).sendall(b"o")
        assert guest.end() == 0

    def test_a_reboot_during_a_shutdown_is_not_taken_for_one(self, start):
        guest = start()
        guest.process.terminate()
        guest.press("r")
        guest.expect("booted", 2)
        guest.press("l")
        assert (guest.end(), "last words" in guest.text()) == (0, True)

    def test_a_plain_guest_reboots_in_the_same_qemu(self, start, status):
        guest = start(confidential="no")
        before = status()
        guest.press("r")
        guest.expect("booted", 2)
        assert status() == before

    @pytest.mark.parametrize(
        ("options", "key", "code", "said"),
        [
            ("-no-reboot", "r", 0, "rebooted"),
            ("-device pvpanic", "p", 1, "panicked"),
            ("-device pvpanic -action panic=pause", "p", 1, "guest-panicked"),
        ],
    )
    def test_the_guests_own_endings(self, start, options, key, code, said):
        guest = start(qemu_options=options)
        guest.press(key)
        assert (guest.end(), said in guest.text()) == (code, True)

    @pytest.mark.parametrize(
        ("number", "code", "said"),
        [(signal.SIGKILL, 1, "crashed"), (signal.SIGTERM, 3, "lost its power")],
    )
    def test_a_signal_to_qemu_is_no_clean_end(self, start, status, number, code, said):
        guest = start()
        guest.expect("is running")
        os.kill(status()["qemu_pid"], number)
        assert (guest.end(), said in guest.text()) == (code, True)

    def test_a_qemu_that_fails_is_not_called_running(self, start):
        guest = start(qemu_options="-device nonsense", until="did not start")
        assert (guest.end(), "is running" in guest.text()) == (1, False)

    def test_a_qemu_that_waits_for_a_socket_is_stopped_at_once(self, start, status, tmp_path):
        waits = f"-chardev socket,id=x,path={tmp_path}/x,server=on"
        guest = start(qemu_options=waits, until=f"{tmp_path}/x")
        assert status()["state"] == "starting"
        guest.process.terminate()
        assert (guest.end(), "before it had started" in guest.text()) == (0, True)

    def test_a_paused_guest_is_resumed_to_shut_down(self, start, status, bifrost_vm, tmp_path):
        guest = start(qemu_options=f"-no-shutdown -qmp unix:{tmp_path}/qmp,server=on,wait=off")
        guest.press("l")
        monitor = Channel(guest, tmp_path / "qmp")
        monitor("qmp_capabilities")
        monitor("stop")
        monitor.close()
        guest.expect("is paused")
        assert status()["state"] == "paused"
        assert bifrost_vm("stop", "web").returncode == 0
        assert "last words" in guest.text()

    def test_the_foreground_has_an_escape_key(self, described, cleanup):
        terminal = Terminal(cleanup, "start", described())
        terminal.expect("booted")
        terminal.type("\x03l")
        terminal.expect("key 03\r\nkey 6c")
        terminal.type("\x1d")
        terminal.expect("last words")
        assert terminal.end() == 0

    def test_with_a_console_file_a_second_ctrl_c_cuts(self, described, cleanup, tmp_path):
        log = tmp_path / "a,b.log"
        log.write_text("earlier\n")
        terminal = Terminal(cleanup, "start", described(console=log.name))
        wait_for("the boot", lambda: "booted" in log.read_text())
        terminal.type("\x03")
        terminal.expect("is asked to shut down")
        assert terminal.process.poll() is None
        terminal.type("\x03")
        terminal.expect(CUT)
        assert (terminal.end(), log.read_text().startswith("earlier\n")) == (3, True)

    def test_a_terminal_that_closes_shuts_the_guest_down(self, described, cleanup):
        terminal = Terminal(cleanup, "start", described())
        terminal.expect("booted")
        terminal.type("l")
        terminal.expect("key 6c")
        os.close(terminal.master)
        assert terminal.process.wait(TIMEOUT) == 0

    def test_a_copied_description_does_not_stop_the_original(self, start, bifrost_vm, tmp_path):
        guest = start()
        copy = tmp_path / "copy.conf"
        copy.write_text((tmp_path / "web.conf").read_text())
        done = bifrost_vm("stop", "--timeout=0", copy)
        assert (done.returncode, "was started from" in done.stderr) == (2, True)
        guest.press("x")

    def test_a_qemu_that_daemonizes_is_left_to_itself(self, start, tmp_path, cleanup):
        options = f"-daemonize -pidfile {tmp_path}/pid"
        assert start(console="out", qemu_options=options, until="do not know of web").end() == 0
        cleanup.callback(os.kill, int((tmp_path / "pid").read_text()), signal.SIGKILL)
        wait_for("the boot", lambda: "booted" in (tmp_path / "out").read_text())

    def test_a_suspended_launcher_is_named(self, start, status):
        guest = start()
        guest.process.send_signal(signal.SIGSTOP)
        assert status()["state"] == "unresponsive"
        guest.process.send_signal(signal.SIGCONT)
        guest.press("x")
        assert status()["state"] == "running"

    @needs_users
    def test_a_user_has_a_run_directory_that_nobody_else_made(self, monkeypatch, cleanup):
        monkeypatch.delenv("BIFROST_VM_RUN_DIR")
        monkeypatch.delenv("BIFROST_VM_CONFIG_DIR")
        place = Path(f"/tmp/bifrost-vm-{NOBODY}")
        (place / "mine").mkdir(parents=True)
        cleanup.callback(shutil.rmtree, place)
        (place / "mine/lock").touch()
        assert "belongs to another user" in as_nobody("status", "mine").stderr
        os.chown(place, NOBODY, NOBODY)
        assert "stopped" in as_nobody("status", "mine").stdout

    @needs_users
    @pytest.mark.parametrize("umask", [0, 0o77])
    def test_another_user_can_only_look(self, start, bifrost_vm, cleanup, umask):
        cleanup.callback(os.umask, os.umask(umask))
        guest = start()
        guest.expect("is running")
        assert as_nobody("status", "web").returncode == 0
        for command in (["console"], ["stop", "--timeout=0"]):
            assert "run this with sudo" in as_nobody(*command, "web").stderr
        guest.press("x")
        assert bifrost_vm("stop", "--timeout=0", "web").returncode == 3

    def test_linux_takes_commands_reboots_and_powers_off(self, start, cleanup):
        guest = start(
            kernel=kernel.build("bifrost"),
            append=f"init={INIT} LAB_NUMBER=9 LAB_SHELL=1 no_timer_check",
            root_directory="/",
            memory="512M",
            zcio="32M",
            until="bash-",
        )
        terminal = Terminal(cleanup, "console", "web")
        terminal.expect("bash-")
        terminal.type("echo $((6 * 7))nd; exit\r")
        terminal.expect("42nd")
        guest.expect("is rebooting")
        terminal.expect("Linux version")
        terminal.shown = terminal.shown.rpartition(b"42nd")[2]
        terminal.expect("bash-")
        terminal.type("python3 -c 'import ctypes; ctypes.CDLL(None).reboot(0x4321fedc)'\r")
        terminal.expect("web has ended")
        assert (guest.end(), terminal.end()) == (0, 0)
        assert guest.text().count("zcio: on") == 2
