"""The shell's listener. A connection carries one JSON request line, and is answered with JSON lines.

Each request is served by a process of its own. Closing its connection cancels it.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import selectors
import signal
import socket
import sys
from contextlib import suppress
from typing import Any, Callable, cast

from orca_core.shell import commands, files, layers
from orca_core.shell.request import Request

PR_SET_NAME = 15
# Each takes the request's other fields as its arguments.
OPERATIONS: dict[str, Callable[..., dict[str, Any]]] = {
    "exec": commands.op_exec,
    "stage": files.op_stage,
    "read": files.op_read,
    "write": files.op_write,
    "edit": files.op_edit,
    "delete": files.op_delete,
    "find": files.op_find,
    "export": layers.op_export,
    "import": layers.op_import,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--socket", required=True)
    parser.add_argument("--workspace", required=True)
    parser.add_argument("--no-exec", action="store_true")
    options = parser.parse_args()
    if not options.no_exec:
        # Under its own name, a command that ends every python3 would end the shell too.
        ctypes.CDLL(None).prctl(PR_SET_NAME, b"orca-shell", 0, 0, 0)
    with suppress(FileNotFoundError):
        os.remove(options.socket)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(options.socket)
    listener.listen(128)
    # The worker keeps one connection open. While it does, SIGTERM waits: the worker still has state to store.
    holders: set[socket.socket] = set()
    stopping: list[int] = []
    wake, woken = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGTERM, lambda number, _: stopping.append(number))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    waiting = selectors.PollSelector()
    waiting.register(listener, selectors.EVENT_READ)
    waiting.register(woken, selectors.EVENT_READ)
    while holders or not stopping:
        for ready, _ in waiting.select():
            if ready.fileobj is woken:
                woken.recv(64)
            elif ready.fileobj is not listener:
                holders.remove(holder := cast(socket.socket, waiting.unregister(ready.fileobj).fileobj))
                holder.close()
            else:
                connection = listener.accept()[0]
                with suppress(OSError):
                    if connection.recv(1, socket.MSG_PEEK) == b"\n":
                        connection.sendall(connection.recv(1))
                        holders.add(connection)
                        waiting.register(connection, selectors.EVENT_READ)
                        continue
                    if os.fork() == 0:
                        serve_forked(connection, options, [listener, *holders])
                connection.close()


def serve_forked(connection: socket.socket, options: argparse.Namespace, inherited: list[socket.socket]) -> None:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # A request ends with its connection. Unlike SIG_IGN, a handler is not inherited by commands.
        signal.signal(signal.SIGTERM, lambda *_: None)
        for other in inherited:
            other.close()
        serve(Request(connection, options))
    finally:
        sys.stderr.flush()
        os._exit(0)


def serve(request: Request) -> None:
    try:
        fields = json.loads(request.body.readline())
        reply = {"type": "result", **OPERATIONS[fields.pop("op")](request, **fields)}
    except OSError as error:
        place = f": {request.shown(error.filename)}" if isinstance(error.filename, str) else ""
        reply = {"type": "error", "message": f"{error.strerror or error}{place}"}
    except Exception as error:
        reply = {"type": "error", "message": str(error)}
    request.send(reply)
    request.connection.shutdown(socket.SHUT_RDWR)
    # A process left in the background would die of SIGPIPE if nobody read its output.
    for pipe in request.open_pipes:
        while os.read(pipe.fileno(), 65536):
            pass
