import glob
import os
import shutil

import pytest


def program(name, remedy):
    """The path of a program that a test needs. Without it the test skips, except in CI."""
    found = shutil.which(name) or max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing: {remedy}")
    return found
