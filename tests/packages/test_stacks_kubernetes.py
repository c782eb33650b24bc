# SPDX-License-Identifier: BSD-3-Clause
"""A Kubernetes node on the packaged kernel: the kubelet, containerd, and kube-proxy in each mode.

peer, with etcd and the API server - OVS - eth0 - a Service's node port - bridge - veth - pod
"""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest
from bifrost import clean_system, kubernetes
from bifrost.lab.process import Daemon, wait_for
from bifrost.lab.switch import PEER_IPV4
from bifrost.steps import output
from bifrost_vm.vm import ROOT_TAG

from packages import image
from packages.transfers import PUBLISHED, assert_refused, assert_zero_copy

pytestmark = [
    pytest.mark.packages,
    pytest.mark.skipif(not kubernetes.PROGRAMS.exists(), reason=kubernetes.MISSING),
]

SLOW = 1200
API = f"https://{PEER_IPV4}:6443"
TOKEN = "lab"
NODE = "node"
PODS = "/api/v1/namespaces/default/pods"
SERVICES = "/api/v1/namespaces/default/services"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
POD_RANGES = ("10.244.0.0/24", "fd44::/64")
SCHEDULERS = ("dh", "lblc", "lblcr", "lc", "mh", "nq", "rr", "sed", "sh", "wlc", "wrr")
# kube-proxy has one such line for each IP family whose rules it has written.
SYNCED = re.compile(r"kubeproxy_sync_proxy_rules_duration_seconds_count\S* [1-9]")

NODE_FILES = {
    "/etc/kubernetes/client.json": {
        "clusters": [{"name": "lab", "cluster": {"server": API, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "lab", "user": {"token": TOKEN}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "current-context": "lab",
    },
    "/etc/cni/net.d/10-lab.conflist": {
        "cniVersion": "1.0.0",
        "name": "lab",
        "plugins": [
            {
                "type": "bridge",
                "isDefaultGateway": True,
                "ipam": {"type": "host-local", "ranges": [[{"subnet": net}] for net in POD_RANGES]},
            }
        ],
    },
}
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:latest"
cni.bin_dir = "/usr/lib/cni"
"""
CLIENT = f"--kubeconfig /etc/kubernetes/client.json --hostname-override {NODE}"


class Cluster:
    def __init__(self, switch):
        self.switch = switch

    def curl(self, path, *options):
        bearer = f"Authorization: Bearer {TOKEN}"
        curl = ["curl", "-sSk", "--fail-with-body", "-H", bearer, *options, API + path]
        return self.switch.inside(curl)

    def ready(self):
        return not subprocess.run(self.curl(PODS), capture_output=True, check=False).returncode

    def get(self, path):
        return json.loads(output(self.curl(path)))

    def create(self, path, name, labels=None, **fields):
        body = {"metadata": {"name": name, "labels": labels}, **fields}
        output(self.curl(path, "--json", json.dumps(body)))


@pytest.fixture(scope="module")
def cluster(switch, tmp_path_factory):
    top = tmp_path_factory.mktemp("cluster")
    package = f"tar -xOf {clean_system.archive()} --wildcards '*/archives/etcd-server_*'"
    output(["sh", "-ec", f"{package} >etcd.deb; dpkg -x etcd.deb .; openssl genrsa -out key"], top)
    (top / "tokens").write_text(f"{TOKEN},lab,1\n")
    commands = {
        "etcd": [top / "usr/bin/etcd", f"--data-dir={top}/etcd"],
        "kube-apiserver": [
            kubernetes.PROGRAMS / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={PEER_IPV4}",
            f"--cert-dir={top}",
            f"--token-auth-file={top}/tokens",
            f"--service-account-key-file={top}/key",
            f"--service-account-signing-key-file={top}/key",
            "--service-account-issuer=lab",
            "--service-cluster-ip-range=10.96.0.0/24,fd96::/112",
            "--service-node-port-range=8000-8999",
            # No controller runs to make accounts, or to take a new node's taint away.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ],
    }
    with ExitStack() as cleanup:
        for name, argv in commands.items():
            daemon = Daemon(name, switch.inside(argv), top / f"{name}.log")
            cleanup.callback(daemon.stop)
        running = Cluster(switch)
        daemon.wait_for("the API server", running.ready)
        daemon.wait_for("its first Service", lambda: running.get(SERVICES)["items"])
        yield running


@pytest.fixture(scope="module")
def guest(boot_installed):
    with boot_installed(2) as running:
        for name, content in NODE_FILES.items():
            text = shlex.quote(json.dumps(content))
            running.run(f"mkdir -p $(dirname {name}); echo {text} >{name}")
        running.run(
            f"""
            mount -t 9p -o trans=virtio,ro,msize=512000 {ROOT_TAG} /mnt
            cp /mnt{kubernetes.PROGRAMS}/kubelet /mnt{kubernetes.PROGRAMS}/kube-proxy /usr/bin/
            umount /mnt
            modprobe br_netfilter
            sysctl -q net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
            ip route add default via {PEER_IPV4}
            touch /etc/resolv.conf

            cp {image.ARCHIVE} /srv/pause.tar
            tar -rf /srv/pause.tar /usr/bin/busybox
            podman import -c 'CMD ["/usr/bin/busybox", "sleep", "1d"]' \\
                /srv/pause.tar localhost/pause
            podman save -o /srv/image.tar localhost/pause
            echo '{CONTAINERD}' >/etc/containerd/config.toml
            systemctl start containerd
            ctr --namespace k8s.io image import /srv/image.tar
            """,
            SLOW,
        )
        yield running


@pytest.fixture(scope="module")
def pod(cluster, guest):
    """The addresses of a pod that the kubelet has started."""
    container = {
        "name": "server",
        "image": "localhost/pause",
        "imagePullPolicy": "Never",
        "command": image.command().split(),
        "resources": {"limits": {"cpu": "900m", "memory": "128Mi"}},
    }
    cluster.create(PODS, "server", spec={"nodeName": NODE, "containers": [container]})
    addresses = f"--node-ip {guest.ipv4},{guest.ipv6}"
    guest.run(f"systemd-run --unit kubelet kubelet {CLIENT} {addresses} --eviction-hard=")

    def running():
        status = cluster.get(f"{PODS}/server")["status"]
        return status["phase"] == "Running" and status

    try:
        status = wait_for("the pod", running, SLOW)
    finally:
        # The pod outlives it, and it would keep the emulated CPU busy.
        print(guest.run("systemctl stop kubelet; journalctl -u kubelet -n 40"))
    return [entry["ip"] for entry in status["podIPs"]]


@pytest.fixture(scope="module")
def services(cluster, pod):
    """One Service for the pod, and one of each other kind that makes kube-proxy add rules."""

    def add(name, families, ports, **spec):
        cluster.create(
            SERVICES, name, spec={"ipFamilyPolicy": "RequireDualStack", "ports": ports, **spec}
        )
        for family, addresses in families.items():
            cluster.create(
                SLICES,
                f"{name}-{family.lower()}",
                {"kubernetes.io/service-name": name},
                addressType=family,
                ports=[{**port, "port": image.PORT, "nodePort": None} for port in ports],
                endpoints=[{"addresses": [address], "nodeName": NODE} for address in addresses],
            )

    ipv4, ipv6 = pod
    add(
        "server",
        {"IPv4": [ipv4], "IPv6": [ipv6]},
        [{"port": 443, "nodePort": PUBLISHED}],
        type="NodePort",
    )
    add("empty", {}, [{"port": 80}], type="NodePort")
    add(
        "balanced",
        {"IPv4": ["10.244.0.200", "10.244.0.201"], "IPv6": ["fd44::200", "fd44::201"]},
        [{"name": name.lower(), "protocol": name, "port": 53} for name in ("TCP", "UDP", "SCTP")],
        type="LoadBalancer",
        externalIPs=["10.78.0.1"],
        externalTrafficPolicy="Local",
        loadBalancerSourceRanges=["10.77.0.0/24"],
        sessionAffinity="ClientIP",
    )
    status = {"status": {"loadBalancer": {"ingress": [{"ip": "10.78.0.2"}]}}}
    merge = ("-X", "PATCH", "-H", "Content-Type: application/merge-patch+json")
    output(cluster.curl(f"{SERVICES}/balanced/status", *merge, "-d", json.dumps(status)))


def has_synced(guest):
    """IPVS serves a port before the NAT rules are in, and they would reset what it has let in."""
    metrics = guest.run("sleep 3; busybox wget -qO- http://127.0.0.1:10249/metrics || true")
    return len(SYNCED.findall(metrics)) == len(POD_RANGES)


@pytest.mark.parametrize(
    ("mode", "listing"),
    [("iptables", "iptables-save"), ("nftables", "nft list ruleset"), ("ipvs", "ipvsadm -Sn")],
)
def test_a_node_port_is_zero_copy(guest, services, mode, listing):
    assert_refused(guest, guest.ipv4)
    unit = f"proxy-{mode}"
    options = f"{CLIENT} --proxy-mode {mode} --cluster-cidr {','.join(POD_RANGES)}"
    guest.run(f"systemd-run --unit {unit} kube-proxy {options} --nodeport-addresses primary")
    try:
        # It logs an error if its metrics are read before it has made its nfacct counters.
        wait_for("the first rules", lambda: "10.78.0.2" in guest.run(f"sleep 3; {listing}"), SLOW)
        wait_for("the rules", lambda: has_synced(guest), SLOW)
        assert_zero_copy(guest, guest.ipv4)
        assert_zero_copy(guest, guest.ipv6)
    finally:
        log = guest.run(f"systemctl stop {unit}; journalctl -o cat -u {unit}")
        print(log)
        guest.run("nft flush ruleset; ipvsadm --clear; ip link delete kube-ipvs0 || true")
    assert [line for line in log.splitlines() if line.startswith("E")] == []


def test_ipvs_has_each_scheduler_that_kube_proxy_offers(guest):
    add = "ipvsadm --add-service --tcp-service 10.79.0.1:{} --scheduler {}"
    guest.run("\n".join(add.format(*pair) for pair in enumerate(SCHEDULERS, 1)))
    listed = guest.run("ipvsadm -Sn; ipvsadm --clear").splitlines()
    assert sorted(line.split()[4] for line in listed) == sorted(SCHEDULERS)
