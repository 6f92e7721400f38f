"""A conductor's life: open the store, serve, and on SIGTERM hand its streams over by closing them."""

import logging
from functools import partial

from starlette.types import ASGIApp

from orca_conductor import app, internal, metrics, seeds
from orca_conductor.conductor import Conductor
from orca_conductor.upkeep import Upkeep
from orca_core import logs, peers, serving, tracing
from orca_core.bodies import BoundedBodies
from orca_core.dispatch import HEARTBEAT_SECONDS
from orca_core.settings import ConductorSettings
from orca_core.store.database import open_database
from orca_core.tasks import Tasks

log = logging.getLogger(__name__)
_GRACE_SECONDS = 25


def main() -> None:
    settings = ConductorSettings()
    logs.configure("conductor", settings.log_level)
    with tracing.exporting("conductor"):
        serving.run(_serve(settings))


async def _serve(settings: ConductorSettings) -> None:
    async with (
        open_database(settings.database_url.get_secret_value()) as store,
        peers.client(settings.component_token.get_secret_value(), read_seconds=3 * HEARTBEAT_SECONDS) as to_runners,
        Tasks() as tasks,
    ):
        await store.write(seeds.plant, settings.profiles_file)
        conductor = Conductor(settings, store, to_runners, tasks)
        apps: dict[int, ASGIApp] = {
            settings.port: BoundedBodies(app.public(conductor)),
            settings.internal_port: internal.application(conductor),
        }
        _start_upkeep(conductor)
        stop = serving.stop_requested()
        async with serving.listening(settings.host, apps, _GRACE_SECONDS):
            log.info("the conductor is serving on port %d", settings.port)
            await stop.wait()
            conductor.resumable_streams.close()


def _start_upkeep(conductor: Conductor) -> None:
    upkeep, members, every = Upkeep(conductor), conductor.members, conductor.tasks.every
    # With a fixed list of runners there is no operator, whose news must show within a second.
    every(5 if conductor.settings.runner_urls else 0.4, members.refresh)
    every(1, upkeep.reap)
    every(2, upkeep.cancel_abandoned_children)
    every(upkeep.retention_pause, upkeep.apply_retention)

    def count(state: str) -> int:
        return sum(runner.state == state for runner in members.runners.values())

    for state in ("live", "draining", "unreachable"):
        metrics.MEMBERS.labels(state).set_function(partial(count, state))
