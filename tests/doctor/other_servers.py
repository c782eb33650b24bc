# SPDX-License-Identifier: BSD-3-Clause
"""Debian's servers that OpenSSL's KTLS option does not help. `install` turns it on all the same.

Each can fetch a value of a given size over a client's connection.
"""

import struct
from pathlib import Path

from bifrost.build.programs import compile_c
from bifrost.lab.process import wait_for

from doctor.control import SIZE
from support.servers import PORT, SETTINGS, Server


class Unhelped(Server):
    install = f"cp {SETTINGS}/redis/openssl.cnf /etc/ktls.cnf; export OPENSSL_CONF=/etc/ktls.cnf"
    client_options = ()

    def make_busy(self, client):
        client.send(b"\n")
        assert client.replies.read(SIZE) == bytes(SIZE)


class Haproxy(Unhelped):
    name = "haproxy"

    def start(self):
        return f"""
        mkdir -p /run/haproxy
        echo 'frontend lab
            bind :{PORT} ssl crt /tmp/lab.pem
            timeout client 1h
            http-request return status 200 content-type text/plain string {"x" * 10_000}
        ' >>/etc/haproxy/haproxy.cfg
        exec haproxy -db -f /etc/haproxy/haproxy.cfg
        """

    def make_busy(self, client):
        for _ in range(SIZE // 10_000):
            assert b" 200 " in client.ask(b"GET / HTTP/1.1\r\nHost: lab\r\n\r\n")
            while client.replies.readline().strip():
                pass
            assert client.replies.read(10_000) == b"x" * 10_000


class Node(Unhelped):
    name = "node"

    def start(self):
        # Node reads its own section of the file, unless it is told to share the usual one.
        return f"""
        exec node --openssl-shared-config -e '
            const pem = fs.readFileSync("/tmp/lab.pem");
            tls.createServer({{key: pem, cert: pem}}, client => {{
                client.on("data", () => client.write(Buffer.alloc({SIZE}))).on("error", () => {{}});
            }}).listen({PORT}, "0.0.0.0");'
        """


ASYNCIO = f"""
import asyncio, ssl

async def serve(reader, writer):
    while await reader.readline():
        writer.write(bytes({SIZE}))

async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/tmp/lab.pem")
    server = await asyncio.start_server(serve, "0.0.0.0", {PORT}, ssl=context)
    await server.serve_forever()

asyncio.run(main())
"""


class Asyncio(Unhelped):
    name = "python3"

    def start(self):
        return f"PYTHONPYCACHEPREFIX= exec python3 -S -c '{ASYNCIO}'"


class Postgres(Unhelped):
    name = "postgres"
    client_options = ("-starttls", "postgres")

    def start(self):
        shim = compile_c(Path(__file__).with_name("no_sysv.c"), "-shared", "-fPIC")
        return f"""
        mkdir -m 700 /tmp/data
        tar -C /var/lib/postgresql/*/main -c --exclude ./base/1 --exclude ./base/4 . |
            tar -C /tmp/data -x
        cp {shim} /tmp/no_sysv.so
        cd /etc/postgresql/*/main
        echo 'hostssl all all all trust' >pg_hba.conf
        chmod 600 /tmp/lab.pem
        chown -R postgres /tmp/data /tmp/lab.pem .
        export LD_PRELOAD=/tmp/no_sysv.so
        exec setpriv --reuid postgres /usr/lib/postgresql/*/bin/postgres \
            --config-file=$PWD/postgresql.conf --data-directory=/tmp/data -h 0.0.0.0 -p {PORT} \
            -k /tmp --external-pid-file=/tmp/pid --dynamic-shared-memory-type=mmap --ssl=on \
            --ssl-cert-file=/tmp/lab.pem --ssl-key-file=/tmp/lab.pem --shared-buffers=1MB
        """

    def await_service(self, guest):
        """It listens before it takes sessions."""
        ask = f"/usr/lib/postgresql/*/bin/pg_isready -h {guest.ipv4} -p {PORT} -d sslmode=disable"
        wait_for("PostgreSQL", lambda: "accepting" in guest.switch.run(f"{ask} || true"))

    def _until_ready(self, client):
        """Return the number of bytes before ReadyForQuery, or None if the session ends."""
        total = 0
        while len(head := client.replies.read(5)) == 5:
            kind, length = struct.unpack("!cI", head)
            body = client.replies.read(length - 4)
            assert kind != b"E", body
            total += len(body)
            if kind == b"Z":
                return total
        return None

    def log_in(self, client):
        fields = b"\0\3\0\0user\0postgres\0\0"
        client.send(struct.pack("!I", len(fields) + 4) + fields)
        return self._until_ready(client) is not None

    def make_busy(self, client):
        assert self.log_in(client)
        query = b"select repeat('x', %d)\0" % SIZE
        client.send(b"Q" + struct.pack("!I", len(query) + 4) + query)
        assert self._until_ready(client) > SIZE
