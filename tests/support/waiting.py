import time


def eventually(check, seconds=60, what=None):
    """The first truthy result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s for {what or check.__code__}"
        time.sleep(0.05)
    return result
