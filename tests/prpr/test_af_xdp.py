# SPDX-License-Identifier: BSD-3-Clause
"""Our OVS has the AF_XDP ports that Debian's has."""


def test_af_xdp_ports_are_offered(switch):
    kinds = switch.vsctl("get", "Open_vSwitch", ".", "iface_types")
    assert "afxdp" in kinds.strip("[]\n").split(", ")
