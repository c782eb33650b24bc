# SPDX-License-Identifier: BSD-3-Clause
"""Every cause that `doctor` can name, with its fix. Scripts rely on the names."""

from __future__ import annotations

from typing import NamedTuple

# Nothing can be zero-copy; something is copied that need not be; for information.
ERROR, WARNING, NOTE = SEVERITIES = ("error", "warning", "note")

WATCH = "`bifrostctl doctor --watch 10` while clients connect"
FIXES = {
    "no_zcio_kernel": "Boot a kernel that has Bifrost's patches and CONFIG_ZCIO=y.",
    "no_zcio_option": "Add zcio=256M to the kernel's command line, and reboot.",
    "zcio_refused": "Correct zcio= on the kernel's command line, and reboot.",
    "no_tls_module": (
        "Run `modprobe tls`, and put the line `tls` in /etc/modules-load.d/tls.conf. A server "
        "without CAP_NET_ADMIN cannot load it. If there is no such module, set CONFIG_TLS."
    ),
    "no_virtio_net": "Give the VM a virtio-net device. In a container, run this outside it.",
    "no_mergeable_buffers": "On the host, give the virtio-net device mrg_rxbuf=on.",
    "xdp": "Detach the program. `ip link show` gives its id.",
    "pool_too_small": (
        "Double zcio= and reboot, or lower net.ipv4.tcp_rmem and tcp_wmem. `ss -tm` shows the "
        "connections that hold the most."
    ),
    "swiotlb_too_small": "Raise swiotlb= on the kernel's command line, and reboot.",
    "no_ktls": (
        "Turn kTLS on in the server. nginx: `ssl_conf_command Options KTLS;`. memcached: "
        "`-o ssl_kernel_tls`. Redis and other users of OpenSSL: `Options = KTLS` in the file that "
        f"OPENSSL_CONF names. If it is on already, run {WATCH}."
    ),
    "ktls_declined": (
        "OpenSSL declines kTLS for a client that asks for max_fragment_length, and for a CBC "
        f"cipher. To learn which, run {WATCH}."
    ),
    "max_fragment_length": (
        "Have the client stop sending the extension. An OpenSSL server always accepts it, and then "
        "encrypts in user space."
    ),
    "one_direction": (
        "Have the program set both TLS_TX and TLS_RX. OpenSSL receives TLS 1.3 with kTLS only "
        "from version 3.2."
    ),
    "cipher": (
        "Allow only AES-GCM: TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384 in TLS 1.3, and "
        "ECDHE+AESGCM in TLS 1.2."
    ),
    "cipher_driver": (
        "Give the VM a CPU model with AES-NI and PCLMULQDQ, and run `modprobe aesni_intel`. "
        "In /proc/crypto, its gcm(aes) must have the highest priority."
    ),
    "container": "Run the server in the VM's own network namespace, as `--network host` does.",
    "path": (
        "Put the address on the virtio-net interface itself, with no bridge, VLAN, tunnel, IPsec, "
        "TCP-MD5 or egress filter on the way. Then reconnect."
    ),
    "hook": "Run this again while a connection is open, to have the hook named.",
    "hook:netfilter": (
        "Remove ingress chains, rules that read the payload, and legacy iptables, then reconnect. "
        "See `nft list ruleset` and `iptables-legacy-save`."
    ),
    "hook:tc": "Remove what `tc filter show dev INTERFACE ingress` or `bpftool net` shows.",
    "hook:xdp": "Detach the program: `ip link set INTERFACE xdpgeneric off`.",
    "hook:rx_handler": "Take the interface out of its bridge or bond, or remove its macvlan.",
    "hook:tap": "Stop the capture, or filter this connection out. `ss -0p` lists packet sockets.",
    "hook:raw_socket": "Stop the program that has a raw TCP socket. `ss -wap` lists them.",
    "hook:socket_filter": "Have the server attach no filter to its sockets. `ss -tb` shows them.",
    "hook:cgroup_bpf": (
        "Remove the ingress program that `bpftool cgroup tree` shows. systemd attaches one for "
        "IPAddressAllow=, IPAddressDeny= and IPAccounting=."
    ),
    "hook:sockmap": "Keep the server's sockets out of the sockmap; a service mesh may add them.",
    "hook:send": "Remove the output and postrouting chains, captures and cgroup egress programs.",
    "failed_records": "Look for a faulty peer or network. The host may also be altering packets.",
    "reset_connections": "Bring tunnels and IPsec up before the connections that will use them.",
    "no_prpr": "On the host: `ovs-vsctl set Interface PORT options:prpr=on`.",
    "not_merging": "Remove what blocks it, if anything, and run `bifrostctl rules set --merge on`.",
    "merged_packets_dropped": "Run `modprobe prpr_guest`, or `bifrostctl rules set --merge off`.",
}
STRICT_FIX = "Or let the safe hooks pass: `echo 0 >/sys/kernel/mm/zcio/strict`."


class Finding(NamedTuple):
    """A cause, with what shows it in this guest."""

    cause: str
    severity: str
    evidence: str
    fix: str


def finding(cause: str, severity: str, evidence: str) -> Finding:
    """Return a finding with its cause's fix."""
    return Finding(cause, severity, evidence, FIXES[cause])
