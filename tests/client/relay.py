"""A TCP relay in front of a conductor, which loses what a network can lose."""

import select
import socket
import socketserver
import threading
from collections import deque
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    """Each entry of `cuts` ends one connection after that many bytes of answers. Other connections are left whole."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.cuts, self.connections = port, deque(), 0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        relay.connections += 1
        left = relay.cuts.popleft() if relay.cuts else 2**40
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.port)) as server:
            while ready := select.select([client, server], [], [], 90)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                if ready[0] is client:
                    server.sendall(data)
                    continue
                client.sendall(data[:left])
                if (left := left - len(data)) <= 0:
                    return


@contextmanager
def relaying(port):
    with Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
