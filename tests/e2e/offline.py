"""Runs a program with loopback as its only network: `unshare --net python offline.py DOOR PORT PROGRAM...`.

A socket stays in the namespace where it was made, whoever holds it. So this listens on PORT, and passes the
listener out through the Unix socket DOOR, for the scripted model to answer on.
"""

import fcntl
import os
import signal
import socket
import struct
import sys

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def main(door: str, port: str, *words: str) -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    with socket.create_server(("127.0.0.1", int(port))) as listener, socket.socket(socket.AF_UNIX) as outside:
        outside.connect(door)
        socket.send_fds(outside, [b"."], [listener.fileno()])
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(words[0], words)


if __name__ == "__main__":
    main(*sys.argv[1:])
