# SPDX-License-Identifier: BSD-3-Clause
"""Each kind of traffic that a guest carries while its pool is being rewritten.

A workload moves up to `size` bytes. It returns how many arrived, and whether a wrong one was
accepted where the protocol promises otherwise. Plain TCP and UDP promise nothing: the host could
alter them on the wire.
"""

import socket
from contextlib import ExitStack, closing, contextmanager, suppress

from cryptography.exceptions import InvalidTag

from support import traffic
from support.bpf import XDP_PASS
from support.connection import SOL_TLS, TLS_RX_EXPECT_NO_PAD, meanwhile
from support.paths import INNER
from support.records import TLS12, TLS13

# A connection that is silent for this long has been damaged for good, which a host can always do.
PATIENCE = 5
HANDSHAKES = 5


@contextmanager
def _connected(host, address, listener=lambda: None):
    """A rewritten handshake can leave either end waiting for ever, so this may try again."""

    def limit_waits(*sockets):
        for each in sockets:
            each.settimeout(PATIENCE)

    with ExitStack() as stack:
        for tries_left in reversed(range(HANDSHAKES)):
            try:
                opening = host.connect(address, listener=listener(), prepare=limit_waits)
                connection = stack.enter_context(opening)
                break
            except (OSError, AssertionError):
                if not tries_left:
                    raise
        yield connection


def _to_guest(host, connection, size, *, secret):
    connection.inside.settimeout(PATIENCE)
    sending = meanwhile(traffic.send, connection.outside, size, secret, connection.encode)
    done, wrong = host.traffic.receive(connection.inside, size, secret)
    traffic.hang_up(connection.outside)
    sending.result()
    return done, wrong and secret


def _any_tls(host, connection):
    version = host.rng.choice([TLS12, TLS13])
    connection.use_tls(version, host.rng.choice(["aes128", "aes256"]))
    if version == TLS13:
        connection.inside.setsockopt(SOL_TLS, TLS_RX_EXPECT_NO_PAD, host.rng.randrange(2))
    return connection


def _any_address(host):
    return host.rng.choice([host.guest.ipv4, host.guest.ipv6])


def tls_receive(host, _paths, size):
    with _connected(host, _any_address(host)) as connection:
        return _to_guest(host, _any_tls(host, connection), size, secret=True)


def tls_send(host, _paths, size):
    done, wrong = 0, False
    with _connected(host, _any_address(host)) as connection:
        _any_tls(host, connection).outside.settimeout(PATIENCE)
        sending = host.tools.Background(host.traffic.send, connection.inside, size, True)
        with suppress(InvalidTag, EOFError, OSError):
            while done < size:
                payload = connection.read_record()[1]
                wrong |= not traffic.SECRET.startswith(payload, done % traffic.PERIOD)
                done += len(payload)
        host.traffic.hang_up(connection.inside)
        sending.outcome()
    return done, wrong


def plain_tcp(host, _paths, size):
    with _connected(host, _any_address(host)) as connection:
        return _to_guest(host, connection, size, secret=False)


def peeked_tcp(host, _paths, size):
    """Whatever the bytes have become, a read must give those that a peek has shown."""
    with _connected(host, _any_address(host)) as connection:
        connection.inside.settimeout(PATIENCE)
        sending = meanwhile(traffic.send, connection.outside, size, False)
        result = host.traffic.peek_and_receive(connection.inside, size)
        traffic.hang_up(connection.outside)
        sending.result()
    return result


def udp(host, _paths, size):
    done = 0
    with (
        closing(host.guest_socket(kind=socket.SOCK_DGRAM)) as inside,
        host.peer_socket(kind=socket.SOCK_DGRAM) as outside,
    ):
        inside.bind((host.guest.ipv4, 0))
        inside.settimeout(0.1)
        outside.connect(inside.getsockname())
        for _ in range(0, size, 1 << 18):
            for _ in range(350):
                outside.send(traffic.PUBLIC[: host.rng.randrange(1, 1473)])
            done += host.traffic.receive(inside, size, False)[0]
    return done, False


def forwarded(host, paths, size):
    with _connected(host, INNER, paths.inner_socket) as connection:
        return _to_guest(host, connection, size, secret=False)


def xdp(host, paths, size):
    with closing(host.bpf.attach_xdp(XDP_PASS)):
        return tls_receive(host, paths, size)


def _from_far(paths, path, size, lag=0.0):
    with paths.connect(path) as connection:
        # MD5 hides nothing.
        secret = path != "md5"
        connection.inside.settimeout(PATIENCE)
        sending = paths.far.tools.Background(
            paths.far.traffic.send, connection.outside, size, secret
        )
        result = paths.near.traffic.receive(connection.inside, size, secret, lag)
        paths.far.traffic.hang_up(connection.outside)
        sending.outcome()
    return result


def wireguard(_host, paths, size):
    rule = f"to {paths.here} ipproto tcp table 7"
    with paths.far.changed(f"ip rule add {rule}", f"ip rule del {rule}"):
        return _from_far(paths, "wireguard", size)


def esp(_host, paths, size):
    return _from_far(paths, "ipsec", size)


def md5(_host, paths, size):
    """The reader lags, so that verified data lies queued."""
    return _from_far(paths, "md5", size, lag=0.05)


# XDP leaves private buffers in the ring. The others use them up before TLS has its next turn.
ALL = (tls_send, plain_tcp, peeked_tcp, udp, forwarded, wireguard, esp, md5, tls_receive, xdp)
