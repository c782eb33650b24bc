# SPDX-License-Identifier: BSD-3-Clause
"""OpenSSL's own client as the peer. Python's can choose neither TLS 1.3 suites nor extensions."""

import re
import socket
import subprocess
from contextlib import contextmanager

from bifrost.lab.process import TIMEOUT

# As a browser on a CPU without AES instructions.
CHACHA_FIRST = (
    "-ciphersuites",
    "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384",
    *("-cipher", "ECDHE+CHACHA20:ECDHE+AESGCM"),
)


class Client:
    def __init__(self, sock):
        self.send = sock.sendall
        self.replies = sock.makefile("rb")

    def ask(self, request):
        """Return the first line of the reply."""
        self.send(request)
        return self.replies.readline()


def negotiated(guest, port, *options):
    """Return the cipher that a handshake ends with, or None if the server refuses."""
    argv = ["openssl", "s_client", "-brief", "-connect", f"{guest.ipv4}:{port}", *options]
    told = subprocess.run(
        guest.switch.inside(argv), input=b"", capture_output=True, timeout=TIMEOUT, check=False
    ).stderr.decode()
    found = re.search(r"^Ciphersuite: (\S+)", told, re.MULTILINE)
    assert found or "alert" in told, told
    return found and found[1]


@contextmanager
def connected(guest, port, *options, address=None):
    server = f"{address or guest.ipv4}:{port}"
    argv = guest.switch.inside(["openssl", "s_client", "-quiet", "-connect", server, *options])
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT)
    with theirs:
        process = subprocess.Popen(argv, stdin=theirs, stdout=theirs)
    client = Client(ours)
    with process, ours, client.replies:
        try:
            yield client
        finally:
            process.kill()
