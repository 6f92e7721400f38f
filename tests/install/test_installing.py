"""What a newcomer does first. These install what is committed, not what is in the working tree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.tools import program

ROOT = Path(__file__).parents[2]
PYTHON = os.path.realpath(sys.executable)
pytestmark = pytest.mark.timeout(900)


def run(*command, cwd, env=None):
    done = subprocess.run([str(part) for part in command], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def assert_demo_works(*command, cwd, programs=()):
    """With nothing on PATH but `programs`: no bubblewrap, and no other copy of the project."""
    home = cwd.parent / f"home-{cwd.name}"
    (home / "bin").mkdir(parents=True, exist_ok=True)
    for name, target in dict(programs).items():
        (home / "bin" / name).symlink_to(target)

    # Compiling every module of every dependency would be most of the test's time.
    env = {"PATH": str(home / "bin"), "XDG_STATE_HOME": str(home), "PIP_COMPILE": "false"}
    output = run(*command, cwd=cwd, env=os.environ | env)

    assert "scripted" in output
    assert 'read_file returned {"content":"Hello from a sandbox"}' in output
    commands = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    assert [command for command in commands if any(str(cwd) in part for part in command)] == []


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "clone"
    run(program("git", "install git"), "clone", "--quiet", ROOT, folder, cwd=ROOT)
    return folder


@pytest.fixture(scope="module")
def elsewhere(clone):
    folder = clone.with_name("elsewhere")
    folder.mkdir()
    run(PYTHON, "-m", "venv", "venv", cwd=folder)
    return folder


def test_make_demo_needs_only_python_and_make(clone):
    make = program("make", "install make")

    assert_demo_works(make, "demo", cwd=clone, programs={"python3": PYTHON, "make": make})


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_demo_outside_the_checkout(clone, elsewhere, source):
    pip = elsewhere / "venv/bin/pip"
    run(pip, "uninstall", "--yes", "orca-fleet", cwd=elsewhere)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", elsewhere / "dist", clone, cwd=elsewhere)
        (package,) = (elsewhere / "dist").glob("*.whl")
    else:
        package = f"git+{clone.as_uri()}"

    run(pip, "install", "--no-compile", "--constraint", clone / "constraints.txt", package, cwd=elsewhere)

    assert_demo_works(elsewhere / "venv/bin/orcactl", "demo", cwd=elsewhere)
    shutil.rmtree(elsewhere / "dist", ignore_errors=True)
