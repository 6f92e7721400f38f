"""Starting runs and staying with them: one prompt, or a chat."""

import select
import signal
import sys
import termios
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from orca_cli import approvals, terminal
from orca_cli.transcript import Transcript
from orca_client import Client, Event, Run, RunFailed, Unreachable
from orca_client.events import ApprovalRequest
from orca_core.errors import Conflict, OrcaError, Overloaded, TooLarge


class Conversation:
    """The runs of one session. Ctrl-C cancels the live one, and a second Ctrl-C stops waiting for that."""

    def __init__(self, api: Client, profile: str, session: str | None, tenant: str | None = None) -> None:
        self._api = api
        self._flags = f" -n {tenant}" if tenant else ""
        self.profile = profile
        self.session = session

    def ask(self, prompt: str, transcript: Transcript, title: str = "") -> None:
        run = None
        try:
            with _interrupt_deferred():
                run = self._api.submit(self.profile, prompt, session=self.session, title=title)
                self.session = run.session_id
            with transcript, closing(self._api.stream(run.id)) as events:
                for event in events:
                    transcript.show(event)
                    if event["type"] == "progress" and "approval" in event:
                        self._consult(event["approval"])
        except KeyboardInterrupt, BrokenPipeError:
            if run:
                self._cancel(run)
            raise
        except Unreachable:
            if run:
                terminal.note(f"The run may go on. Follow it with: orcactl logs -f {run.id}{self._flags}")
            raise
        require_answer(event, run.id)

    def _cancel(self, run: Run) -> None:
        if self._api.cancel(run.id):
            # The session is free for the next prompt only once the terminal event is there.
            for _ in self._api.stream(run.id):
                pass
            terminal.note(f"run/{run.id} cancelled")

    def _consult(self, request: ApprovalRequest) -> None:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            terminal.note(f"Decide with `orcactl approve {request['id']}{self._flags}`, or `orcactl deny`.", "yellow")
            return
        # What was typed before the question is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        print("Approve? [y/N] ", end="", file=sys.stderr, flush=True)
        while not select.select([sys.stdin], [], [], 1)[0]:
            if not approvals.pending(self._api, request["id"]):
                terminal.note("")
                return
        approve = sys.stdin.readline().strip().lower() in ("y", "yes")
        # Someone else may have been quicker, and the stream says so.
        with suppress(Conflict):
            self._api.decide(request["runId"], request["id"], approve=approve)

    def chat(self) -> None:
        if interactive := sys.stdin.isatty():
            import readline  # noqa: F401 (it gives `input` editing and history)

            terminal.note(f"Chatting with {self.profile}. Ctrl-C stops an answer, and Ctrl-D leaves.")
        try:
            for prompt in filter(None, _typed() if interactive else map(str.strip, sys.stdin)):
                try:
                    self.ask(prompt, Transcript())
                except (KeyboardInterrupt, RunFailed, Conflict, Overloaded, TooLarge) as error:
                    if not interactive:
                        raise
                    if isinstance(error, OrcaError):
                        terminal.note(f"error: {error}", "red")
        finally:
            if self.session:
                terminal.note(f"Continue with: orcactl chat {self.profile} --session {self.session}{self._flags}")


def require_answer(last: Event, run_id: str) -> None:
    if last["type"] == "error":
        raise RunFailed(last["message"], last.get("status", "error"), run_id)


def _typed() -> Iterator[str]:
    while True:
        try:
            yield input("you> ").strip()
        except KeyboardInterrupt:
            print()
        except EOFError:
            print()
            return


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """A submission that is broken off may still start a run, which nobody could then cancel."""
    asked = False

    def defer(*_: object) -> None:
        nonlocal asked
        if asked:
            raise KeyboardInterrupt
        asked = True

    before = signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if asked:
            raise KeyboardInterrupt
