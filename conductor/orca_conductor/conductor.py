"""The conductor's parts, wired together."""

import aiohttp

from orca_conductor.auth import Auth
from orca_conductor.doors import chat
from orca_conductor.members import Members
from orca_conductor.runs import RunService
from orca_conductor.sessions import SessionService
from orca_core.settings import ConductorSettings
from orca_core.store.database import Database
from orca_core.store.secrets import Cipher
from orca_core.tasks import Interruptible, Tasks

_SWEEP_SECONDS = 5


class Conductor:
    def __init__(
        self, settings: ConductorSettings, store: Database, to_runners: aiohttp.ClientSession, tasks: Tasks
    ) -> None:
        self.settings = settings
        self.store = store
        self.tasks = tasks
        self.cipher = Cipher(settings.encryption_keys)
        self.auth = Auth(settings, store)
        self.members = Members(store, to_runners, settings.runner_urls, tasks)
        self.runs = RunService(self)
        self.sessions = SessionService(self)
        self.resumable_streams = Interruptible()
        """Streams that their readers can resume elsewhere, and that a stopping conductor therefore closes."""
        tasks.every(_SWEEP_SECONDS, self._sweep_conversations)

    async def _sweep_conversations(self) -> None:
        await chat.sweep(self)
