# SPDX-License-Identifier: BSD-3-Clause
"""BPF programs and filters to attach. This is imported in the guest."""

import os
import socket
import struct

from support.in_guest import address_of, syscall

SYS_BPF, BPF_PROG_LOAD, BPF_LINK_CREATE = 321, 5, 28
BPF_PROG_TYPE_SOCKET_FILTER, BPF_PROG_TYPE_XDP, BPF_XDP = 1, 6, 37
XDP_DROP, XDP_PASS = 1, 2
XDP_FLAGS_SKB_MODE = 2
SO_ATTACH_FILTER, SO_ATTACH_BPF = 26, 50


def load_program(kind, result, attach_type=0):
    """Load a BPF program that only returns `result`."""
    code = bytearray(struct.pack("BBhiBBhi", 0xB7, 0, 0, result, 0x95, 0, 0, 0))
    licence = bytearray(b"GPL\0")
    request = struct.pack("IIQQ44xI", kind, 2, address_of(code), address_of(licence), attach_type)
    return syscall(SYS_BPF, BPF_PROG_LOAD, request, len(request))


def attach_program(kind, result, target, attach_type, details=b"", *, flags=0):
    """Return a file whose closing detaches the program."""
    program = load_program(kind, result, attach_type)
    request = struct.pack("IIII", program, target, attach_type, flags) + details
    try:
        return os.fdopen(syscall(SYS_BPF, BPF_LINK_CREATE, request, len(request)), "rb")
    finally:
        os.close(program)


def attach_xdp(action, flags=0, device="eth0"):
    index = socket.if_nametoindex(device)
    return attach_program(BPF_PROG_TYPE_XDP, action, index, BPF_XDP, flags=flags)


def attach_socket_filter(sock):
    program = load_program(BPF_PROG_TYPE_SOCKET_FILTER, -1)
    sock.setsockopt(socket.SOL_SOCKET, SO_ATTACH_BPF, program)
    os.close(program)


def attach_classic_filter(sock, code):
    buffer = bytearray(code)
    program = struct.pack("HP", len(code) // 8, address_of(buffer))
    sock.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
