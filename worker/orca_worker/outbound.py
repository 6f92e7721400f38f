"""The outbound transport: a worker that binds no port, polls its runner for commands and uploads their answers."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import aiohttp

from orca_core import ids, peers
from orca_core.codec import Json, dumps, line, loads
from orca_core.envelope import POLL_SECONDS
from orca_core.errors import Invalid, NotFound, OrcaError, Unauthorized
from orca_core.settings import WorkerSettings
from orca_core.tasks import Tasks
from orca_worker import runtimes
from orca_worker.agent import Agent
from orca_worker.backoff import TRANSIENT, retrying
from orca_worker.conversations import Conversations, write_atomically
from orca_worker.outbox import state_events
from orca_worker.shell import Shell

log = logging.getLogger(__name__)
_SHELL_CHECK_SECONDS = 3
_POLL_TIMEOUT = aiohttp.ClientTimeout(total=POLL_SECONDS + 10, sock_connect=3)


async def serve(settings: WorkerSettings, stop: asyncio.Event) -> None:
    """Returns when the runner releases the sandbox, or has been out of reach for two minutes."""
    if not (settings.sandbox_id or settings.session_id):
        raise Invalid("an outbound worker needs ORCA_SESSION_ID or ORCA_SANDBOX_ID")
    async with peers.client() as http, runtimes.running(), Tasks() as tasks:
        worker = _Worker(settings, http, tasks)
        endings = [tasks.start(worker.work()), tasks.start(worker.leave(stop))]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)


class _Worker:
    def __init__(self, settings: WorkerSettings, http: aiohttp.ClientSession, tasks: Tasks) -> None:
        self._settings = settings
        self._http = http
        self._tasks = tasks
        self._url = f"{settings.runner_url}/runner/worker"
        settings.state_dir.mkdir(parents=True, exist_ok=True)
        # The token in the pod's spec is spent on registering this one, which a restarted worker finds again.
        token_file = settings.state_dir / "token"
        if not token_file.exists():
            write_atomically(token_file, ids.new_token().encode())
        self._token = token_file.read_text()
        self._authorization = {"Authorization": f"Bearer {self._token}"}
        self._kept = Conversations(settings.state_dir / "conversation")
        self._agent = Agent(settings, http, self._kept)
        self._shell = Shell(settings.shell_socket)
        self._last_command = 0

    async def work(self) -> None:
        self._tasks.start(self._shell.hold())
        try:
            await runtimes.preload((await retrying(self._register))["dialects"])
            await self._await_shell()
            while True:
                for command in await retrying(self._poll):
                    self._last_command = command["id"]
                    self._tasks.start(self._obey(command))
        except Unauthorized:
            log.debug("the runner has released this sandbox")
        except TRANSIENT as error:
            log.error("giving up on the runner at %s: %s", self._settings.runner_url, error)

    async def _await_shell(self) -> None:
        """Its image may take minutes to pull. Registering again finds out whether the runner still waits."""
        while not self._shell.answering.is_set():
            try:
                await asyncio.wait_for(self._shell.answering.wait(), _SHELL_CHECK_SECONDS)
            except TimeoutError:
                await retrying(self._register)

    async def leave(self, stop: asyncio.Event) -> None:
        """Asks the runner to release the sandbox, which it does once the session's state is safe."""
        await stop.wait()

        async def announce() -> None:
            async with (
                asyncio.timeout(5),
                self._http.post(f"{self._url}/leave", headers=self._authorization) as response,
            ):
                await peers.check(response)

        with suppress(OrcaError, *TRANSIENT):
            while True:
                await retrying(announce, seconds=20 if self._agent.inflight else 3)
                await asyncio.sleep(5)

    async def _register(self) -> Json:
        identity = {"sandboxId": self._settings.sandbox_id, "sessionId": self._settings.session_id}
        async with self._http.post(
            f"{self._url}/register",
            data=dumps(identity | {"token": self._token}),
            headers={"Authorization": f"Bearer {self._settings.worker_token.get_secret_value()}"},
            timeout=_POLL_TIMEOUT,
        ) as response:
            await peers.check(response)
            answer: Json = loads(await response.read())
            return answer

    async def _poll(self) -> list[Json]:
        url = f"{self._url}/commands?after={self._last_command}"
        async with self._http.get(url, headers=self._authorization, timeout=_POLL_TIMEOUT) as response:
            await peers.check(response)
            commands: list[Json] = loads(await response.read())
            return commands

    async def _obey(self, command: Json) -> None:
        """The command lasts as long as its upload: when the runner answers or the connection drops, it is cancelled."""

        async def upload() -> None:
            answer = _announced(self._answer(command))
            async with self._http.post(
                f"{self._url}/commands/{command['id']}", data=answer, headers=self._authorization
            ):
                pass
            # While it is running, the cancellation of the request's writer is already closing it.
            if not answer.ag_running:  # type: ignore[attr-defined]
                await answer.aclose()

        try:
            # Only an upload that never connected is tried again, since none of the command has been done.
            await retrying(upload, (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError), 30)
        except aiohttp.ClientError as error:
            log.warning("the upload of a %s command dropped: %s", command["type"], error)
        if command["type"] in ("run", "export_state"):
            await self._kept.checkpoint()

    def _answer(self, command: Json) -> AsyncGenerator[bytes]:
        match command:
            case {"type": "run", "envelope": envelope} if self._settings.session_id in (None, envelope["sessionId"]):
                return self._agent.run(envelope)
            case {"type": "shell", "request": request}:
                return self._shell.ask(request)
            case {"type": "export_state", "part": "workspace", "request": request}:
                return self._shell.ask({"op": "export", **request})
            case {"type": "export_state", "sessionId": session_id, "checkpoint": checkpoint}:
                bundle = self._kept.get(session_id, checkpoint) or b""
                return _lines(*state_events(bundle), {"type": "result", "changed": bool(bundle), "reset": True})
            case {"type": "import_state"}:
                return self._import_workspace(command)
        return _lines({"type": "error", "message": f"this worker cannot serve that {command['type']} command"})

    async def _import_workspace(self, command: Json) -> AsyncGenerator[bytes]:
        async def download() -> aiohttp.ClientResponse:
            response = await self._http.get(command["url"], headers={"Authorization": f"Bearer {command['token']}"})
            await peers.check(response)
            return response

        request = {"op": "import", "checkpoint": command["checkpoint"]}
        try:
            async with (
                await retrying(download) as response,
                aclosing(self._shell.ask(request, response.content.iter_any())) as answer,
            ):
                async for chunk in answer:
                    yield chunk
        except NotFound as error:
            yield line({"type": "error", "message": str(error)})


async def _announced(answer: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    """aiohttp holds a request's headers back until its body begins, and a command may be silent for an hour."""
    async with aclosing(answer):
        yield b"\n"
        async for chunk in answer:
            yield chunk


async def _lines(*events: Json) -> AsyncGenerator[bytes]:
    for event in events:
        yield line(event)
