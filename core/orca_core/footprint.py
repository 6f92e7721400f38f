"""What this process uses."""

import psutil


def rss_bytes() -> int:
    return psutil.Process().memory_info().rss
