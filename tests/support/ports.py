import fcntl
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

# Below the range that the kernel hands to outgoing connections, so a stopped process finds its port free again.
_FIRST, _COUNT = 12000, 18000


def free_port():
    """A port that no other test process on this machine has been given lately."""
    with Path(tempfile.gettempdir(), f"orca-test-ports-{Path.home().name}").open("a+") as counter:
        fcntl.flock(counter, fcntl.LOCK_EX)
        counter.seek(0)
        start = int(counter.read() or 0)
        for number in range(start, start + _COUNT):
            port = _FIRST + number % _COUNT
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                counter.truncate(0)
                counter.write(str(number + 1))
                return port
    raise RuntimeError("no free port")
