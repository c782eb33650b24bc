# SPDX-License-Identifier: BSD-3-Clause
"""Whatever records a TLS 1.3 peer sends, a program sees what it would on a stock kernel.

Each script of records goes to both kernels, and is read there in each of several ways. Every
call's result must agree: bytes, record type, flags, error, poll events and the rest of the buffer.

A stock kernel decrypts a failed record again at each call, and ours never does. That shows only in
a buffer that EXPECT_NO_PAD lets the kernel write to beforehand, so those two effects are left out.
A stock 6.12 refuses a second key. From there on ours must deliver the rest, and is not compared.
"""

import random
import socket
import zlib
from typing import NamedTuple

import pytest

from support.connection import SOL_TLS, TLS_RX_EXPECT_NO_PAD
from support.host import SEED
from support.lines import has
from support.reader import CLOSE_NOTIFY, KEY_UPDATE
from support.records import ALERT, DATA, HANDSHAKE, MAX_PAYLOAD, Direction

USER_CANCELED, INTERNAL_ERROR = b"\x01\x5a", b"\x02\x50"
LARGE = 4 * MAX_PAYLOAD
READERS = {
    "large": [("read", LARGE)],
    "one record": [("read", MAX_PAYLOAD)],
    "small": [("read", 2500)],
    "about a record": [("read", 3000), ("read", 2999), ("read", 3001), ("read", 1)],
    "wait for all": [("wait_all", 20_000)],
    "scattered": [("scatter", 20_000)],
    "peek far": [("peek", LARGE), ("read", LARGE)],
    "peek near": [("peek", 100), ("peek", 5000), ("read", 4000), ("read", LARGE)],
    "no room for the type": [("untyped", LARGE), ("untyped", 100), ("read", 3000)],
    "unwritable": [("unwritable", LARGE), ("read", LARGE)],
    "splice": [("splice", 2000), ("splice", LARGE), ("read", 3000)],
}


class Record(NamedTuple):
    # A number stands for so many random bytes.
    body: int | bytes
    kind: int = DATA
    padding: int = 0
    # Changes the record on its way.
    damage: object = None


def flip_tag(record):
    return record[:-1] + bytes([record[-1] ^ 1])


def cut_short(record):
    return record[:-100]


def mixture(count):
    rng = random.Random(SEED)
    sizes, kinds = (0, 1, 16, 1447, 3000, 9000), (DATA, DATA, DATA, HANDSHAKE)
    return [
        Record(rng.choice(sizes), rng.choice(kinds), rng.choice((0, 0, 77))) for _ in range(count)
    ]


SHORT, FULL = Record(3000), Record(MAX_PAYLOAD)
CLOSE = Record(CLOSE_NOTIFY, ALERT)
# Each script is what must be delivered, then what need not be.
SCRIPTS = {
    "close_notify": ([FULL, SHORT, SHORT, CLOSE], []),
    "close_notify first": ([CLOSE, FULL], []),
    "alerts": ([SHORT, Record(USER_CANCELED, ALERT), FULL, Record(INTERNAL_ERROR, ALERT)], []),
    "tickets": (
        [Record(250, HANDSHAKE), Record(250, HANDSHAKE), FULL, Record(4000, HANDSHAKE)],
        [],
    ),
    "KeyUpdate": ([FULL, SHORT, Record(KEY_UPDATE, HANDSHAKE), SHORT, CLOSE], []),
    "padded KeyUpdate": ([FULL, Record(KEY_UPDATE, HANDSHAKE, 506), SHORT], []),
    "padded throughout": (
        [Record(3000, DATA, 1), Record(1, DATA, MAX_PAYLOAD - 1), Record(CLOSE_NOTIFY, ALERT, 509)],
        [],
    ),
    "padding starts late": ([*[Record(300)] * 70, Record(2000, DATA, 1000), SHORT, CLOSE], []),
    "padding comes last": ([FULL, SHORT, Record(10, DATA, 2000)], []),
    "data that looks like padding": (
        [Record(bytes(9000)), Record(b"\x17" * 3000, DATA, 5), Record(b"\x15" + bytes(2999))],
        [],
    ),
    "empty": ([Record(0), FULL, Record(0), Record(0, DATA, 300), SHORT, Record(0), CLOSE], []),
    "mixture": ([FULL, *mixture(20)], []),
    "no type": ([FULL, SHORT], [Record(0, 0, 500), SHORT]),
    "too much padding": ([FULL, SHORT], [Record(MAX_PAYLOAD, DATA, 1)]),
    "bad tag": ([FULL, SHORT], [Record(3000, damage=flip_tag), SHORT]),
    "truncated": ([FULL, SHORT], [Record(3000, damage=cut_short)]),
}
ALWAYS = {"close_notify", "alerts", "KeyUpdate", "padded throughout", "empty", "mixture", "bad tag"}


def play(host, records, steps, expect_no_pad):
    """Return the size of the wire, and all that the guest's program and the peer observed."""
    with host.connect() as connection:
        connection.use_tls().inside.setsockopt(SOL_TLS, TLS_RX_EXPECT_NO_PAD, expect_no_pad)
        keys, next_keys, wire = connection.to_guest, Direction(host.rng), b""
        for body, kind, padding, damage in records:
            wire += (damage or bytes)(keys.seal(body, kind, padding))
            if body == KEY_UPDATE:
                keys = next_keys
        connection.send_raw(wire)
        connection.outside.shutdown(socket.SHUT_WR)
        read = host.remote.module("support.reader").read_to_the_end
        log, taken = read(connection.inside, steps, next_keys.crypto_info())
        if log[-1] == ("close_notify", len(CLOSE_NOTIFY)):
            assert connection.read_record() == (ALERT, CLOSE_NOTIFY)
    return len(wire), log, taken


def joined(records, kind):
    return b"".join(each.body for each in records if each.kind == kind)


@pytest.mark.parametrize("expect_no_pad", [0, 1], ids=["default", "expect_no_pad"])
@pytest.mark.parametrize(
    "script",
    [pytest.param(name, marks=() if name in ALWAYS else pytest.mark.full) for name in SCRIPTS],
)
def test_as_on_a_stock_kernel(host, stock, script, expect_no_pad):
    def filled(record):
        body = record.body
        return record._replace(body=host.rng.randbytes(body) if isinstance(body, int) else body)

    certain, doubtful = (list(map(filled, part)) for part in SCRIPTS[script])
    records, sent = certain + doubtful, 0
    with host.counting() as counts:
        for name, steps in READERS.items():
            size, log, taken = play(host, records, steps, expect_no_pad)
            _, their_log, they_took = play(stock, records, steps, expect_no_pad)
            if "KeyUpdate" in script and not has("rekeying without our patches"):
                parting = their_log.index(("new key", "EBUSY"))
                assert log[: parting + 1] == [*their_log[:parting], ("new key", None)], name
            else:
                for ours, theirs in zip(log, their_log, strict=False):
                    assert ours == theirs, name
                assert (len(log), taken) == (len(their_log), they_took), name
            sent += size
            for kind, (count, crc) in taken.items():
                assert crc == zlib.crc32(joined(records, kind)[:count]), name
                assert count >= len(joined(certain, kind)), name
    assert counts["rx_zero_copy_bytes"] > 0.9 * sent
