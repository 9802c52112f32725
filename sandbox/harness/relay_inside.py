"""Runs in the side container: it listens on the workspace's loopback, and relays over stdin and stdout.

A frame is a connection's number, a size, and that many bytes. An empty frame closes its connection.
The first frame is empty too, and its number is the port. It ends with its stdin, as when its worker dies.
"""

import itertools
import os
import socket
import struct
import sys
import threading
from contextlib import suppress

HEADER = struct.Struct("!II")
MAX_CONNECTIONS = 256

_READ_BYTES = 65_536
_connections: dict[int, socket.socket] = {}
_writing = threading.Lock()
_places = threading.Semaphore(MAX_CONNECTIONS)


def _send(number: int, data: bytes) -> None:
    with _writing:
        sys.stdout.buffer.write(HEADER.pack(number, len(data)) + data)
        sys.stdout.buffer.flush()


def _read_from(number: int, connection: socket.socket) -> None:
    with connection, suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := connection.recv(_READ_BYTES):
            _send(number, data)
    del _connections[number]
    _send(number, b"")
    _places.release()


def _accept_on(listener: socket.socket) -> None:
    for number in itertools.count(1):
        _places.acquire()
        _connections[number] = connection = listener.accept()[0]
        threading.Thread(target=_read_from, args=(number, connection)).start()


def _relay() -> None:
    threading.stack_size(256 * 1024)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    _send(listener.getsockname()[1], b"")
    threading.Thread(target=_accept_on, args=(listener,)).start()
    while len(header := sys.stdin.buffer.read(HEADER.size)) == HEADER.size:
        number, size = HEADER.unpack(header)
        data = sys.stdin.buffer.read(size)
        with suppress(OSError, KeyError):
            if data:
                _connections[number].sendall(data)
            else:
                _connections[number].shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    try:
        _relay()
    finally:
        os._exit(0)
