# SPDX-License-Identifier: BSD-3-Clause
"""Debian's servers in a guest, with the kTLS settings that guest-config/ ships."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from ... import paths
from ...build import programs
from ...errors import BifrostError
from ...lab.guest import Guest
from .catalogue import WORKLOADS, Workload

SETTINGS = paths.CHECKOUT / "guest-config"
# A Redis cluster also takes the ports after it.
PORT = 7000

NGINX = """
daemon off;
user root;
worker_processes {cpus};
pid /tmp/nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    sendfile on;
    keepalive_requests 2000000000;
    client_body_temp_path /tmp/nginx;
    fastcgi_temp_path /tmp/nginx;
    proxy_temp_path /tmp/nginx;
    scgi_temp_path /tmp/nginx;
    uwsgi_temp_path /tmp/nginx;
    {include}
    server {{
        listen {port} ssl reuseport;
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        root /tmp/www;
    }}
}}
"""


def _bulk(guest: Guest, _ktls: bool) -> list[list[str]]:
    program = programs.build("bulk")
    return [[str(program), "server", guest.ipv4, str(PORT), str(programs.certificate())]]


def _memcached(guest: Guest, ktls: bool) -> list[list[str]]:
    certificate = programs.certificate()
    shipped = shlex.split((SETTINGS / "memcached/ktls.conf").read_text(), comments=True)
    words = (
        f"memcached -u root -l {guest.ipv4} -p {PORT} -t {guest.machine.cpus} -m 256 "
        f"-Z -o ssl_chain_cert={certificate},ssl_key={certificate}"
    )
    return [[*words.split(), *(shipped if ktls else [])]]


def _redis(guest: Guest, ktls: bool) -> list[list[str]]:
    certificate = programs.certificate()
    words = [
        *(("env", f"OPENSSL_CONF={SETTINGS / 'redis/openssl.cnf'}") if ktls else ()),
        *("redis-server", "--save", "", "--dir", "/tmp"),
        *f"--bind {guest.ipv4} --protected-mode no --port 0 --tls-auth-clients no".split(),
        *(
            word
            for file in ("cert", "key", "ca-cert")
            for word in (f"--tls-{file}-file", str(certificate))
        ),
    ]
    cluster = "--cluster-enabled yes --tls-cluster yes --cluster-config-file nodes-{}.conf"
    cpus = guest.machine.cpus
    return [
        [*words, "--tls-port", str(port), *(cluster.format(port).split() if cpus > 1 else [])]
        for port in range(PORT, PORT + cpus)
    ]


def _nginx(guest: Guest, ktls: bool) -> list[list[str]]:
    settings = NGINX.format(
        cpus=guest.machine.cpus,
        include=f"include {SETTINGS / 'nginx/ktls.conf'};" if ktls else "",
        port=PORT,
        certificate=programs.certificate(),
    )
    sizes = {1} | {each.value_bytes for each in WORKLOADS.values() if each.server == "nginx"}
    guest.run(
        f"printf %s {shlex.quote(settings)} >/tmp/nginx.conf\nmkdir -p /tmp/www\n"
        + "\n".join(f"head -c {size} /dev/zero >/tmp/www/{size}" for size in sizes)
    )
    return [["nginx", "-e", "stderr", "-c", "/tmp/nginx.conf"]]


COMMANDS = {"bulk": _bulk, "memcached": _memcached, "redis": _redis, "nginx": _nginx}


def _await_listener(guest: Guest, process: int, port: int) -> None:
    script = f"""
        until grep -q ':{port:04X} 00000000:0000 0A' /proc/net/tcp; do
            grep -qs '^State:.[^Z]' /proc/{process}/status
            sleep 0.1
        done"""
    if guest.finish(guest.start(script)).status:
        ended = guest.finish(process)
        raise BifrostError(f"the server did not start: {(ended.stderr or ended.stdout).strip()}")


def _form_cluster(guest: Guest, ports: range) -> None:
    """Give each instance an equal range of slots, in the order of their ports."""
    nodes = " ".join(f"{guest.ipv4}:{port}" for port in ports)
    guest.run(f"""
        redis-cli --tls --insecure --cluster create {nodes} --cluster-yes
        for node in {nodes}; do
            until redis-cli --insecure -u rediss://$node cluster info | grep -q state:ok; do
                sleep 0.5
            done
        done""")


def identity(workload: Workload) -> tuple[str, bool]:
    """Return what tells whether two workloads can share a running server."""
    return workload.server, workload.server == "bulk" or workload.transport == "ktls"


@contextmanager
def serving(guest: Guest, workload: Workload) -> Iterator[None]:
    """Run a workload's server during a block. After an error the guest is not fit for use."""
    server, ktls = identity(workload)
    processes = [guest.start(argv) for argv in COMMANDS[server](guest, ktls)]
    ports = range(PORT, PORT + len(processes))
    for process, port in zip(processes, ports, strict=True):
        _await_listener(guest, process, port)
    if len(processes) > 1:
        _form_cluster(guest, ports)
    yield
    guest.run(f"kill {' '.join(map(str, processes))}")
    for process in processes:
        guest.finish(process)
    if len(processes) > 1:
        guest.run("rm /tmp/nodes-*.conf")
