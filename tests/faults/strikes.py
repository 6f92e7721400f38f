"""The faults. Each strikes a process that the test started, and returns once that is serving again."""

import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil


def kill(component, pause):
    component.kill()
    time.sleep(pause / 2)
    component.start().wait_ready()


def stop(component, _pause):
    component.restart()


def freeze(component, pause):
    with component.frozen():
        time.sleep(pause)


def kill_sandbox_workers(runner, _pause):
    with suppress(psutil.Error):
        for worker in runner.sandbox_workers().values():
            worker.kill()


def kill_sandboxes(runner, _pause):
    with suppress(psutil.Error):
        for zygote in psutil.Process(runner.process.pid).children():
            zygote.kill()


def restart_database(mode, postgres, pause):
    postgres.stop(mode)
    time.sleep(pause / 2)
    postgres.start()


@contextmanager
def frozen_database(postgres):
    server = psutil.Process(postgres.pid)
    server.suspend()
    processes = [*server.children(), server]
    try:
        _signal_all(processes, signal.SIGSTOP)
        yield
    finally:
        _signal_all(processes, signal.SIGCONT)


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def freeze_database(postgres, pause):
    with frozen_database(postgres):
        time.sleep(pause)


def plan(fleet, postgres, random, count):
    """Deals from a shuffled deck, so that even a short plan has faults of many kinds."""
    deck = [
        ("kill a runner", kill, fleet.runners),
        ("freeze a runner", freeze, fleet.runners),
        ("kill a conductor", kill, fleet.conductors),
        ("crash PostgreSQL", partial(restart_database, "immediate"), [postgres]),
        ("stop a runner", stop, fleet.runners),
        ("kill a shared worker", kill, fleet.workers),
        ("kill a runner's sandbox workers", kill_sandbox_workers, fleet.runners),
        ("stop a conductor", stop, fleet.conductors),
        ("freeze PostgreSQL", freeze_database, [postgres]),
        ("kill a runner's sandboxes", kill_sandboxes, fleet.runners),
        ("freeze a conductor", freeze, fleet.conductors),
        ("kill a runner", kill, fleet.runners),
        ("freeze a runner", freeze, fleet.runners),
        ("restart PostgreSQL", partial(restart_database, "fast"), [postgres]),
        ("stop a shared worker", stop, fleet.workers),
        ("freeze a shared worker", freeze, fleet.workers),
    ]
    for start in range(0, count, len(deck)):
        hand = deck[: count - start]
        for name, strike, targets in random.sample(hand, len(hand)):
            yield name, strike, random.choice(targets), random.choice([0.5, 2, 6])
