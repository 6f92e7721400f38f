"""A TCP proxy whose open connections can be reset, or left open and silent."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress


class Proxy:
    def __init__(self, listener, upstream):
        self.port = listener.getsockname()[1]
        self._listener, self._upstream = listener, upstream
        self._sockets, self._stalled = [], set()

    def reset(self):
        sockets, self._sockets = self._sockets, []
        for one in sockets:
            with suppress(OSError):
                one.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                one.shutdown(socket.SHUT_RD)
            one.close()

    def stall(self):
        """New connections still work."""
        self._stalled = set(self._sockets)

    def serve(self):
        with suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection(self._upstream)
                self._sockets += pair
                for source, sink in (pair, pair[::-1]):
                    threading.Thread(target=self._relay, args=(source, sink), daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if source not in self._stalled:
                    sink.sendall(data)
            if source in self._sockets and source not in self._stalled:
                sink.shutdown(socket.SHUT_WR)


@contextmanager
def proxy(host, upstream):
    with socket.create_server((host, 0)) as listener:
        made = Proxy(listener, upstream)
        threading.Thread(target=made.serve, daemon=True).start()
        try:
            yield made
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            made.reset()
