# SPDX-License-Identifier: BSD-3-Clause
"""What the peer has put on the wire."""

import socket
import struct

TCP_INFO_BYTES_SENT = struct.Struct("200xQ")


def bytes_sent(connection):
    """This includes what it has sent again to a slow guest, which ZCIO counts again too."""
    info = connection.outside.getsockopt(socket.SOL_TCP, socket.TCP_INFO, TCP_INFO_BYTES_SENT.size)
    return TCP_INFO_BYTES_SENT.unpack(info)[0]
