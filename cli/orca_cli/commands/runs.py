"""Commands that start, follow and steer runs."""

import signal
import sys
from typing import Annotated

import typer

from orca_cli import terminal
from orca_cli.commands.options import Output, ProfileName, Tenant, completing, connect, piped
from orca_core.errors import Invalid
lazy from orca_cli import approvals, formats
lazy from orca_cli.conversation import Conversation, require_answer
lazy from orca_cli.transcript import Transcript
lazy from orca_client.client import route

app = typer.Typer()
# Long enough for a conductor to be replaced.
_STREAM_RETRY_SECONDS = 120

RunId = Annotated[str, typer.Argument(metavar="RUN", autocompletion=completing("runs"))]
Session = Annotated[
    str | None, typer.Option("--session", "-s", help="The session to continue.", autocompletion=completing("sessions"))
]
Request = Annotated[
    str, typer.Argument(metavar="ID", help="An approval, or its run.", autocompletion=completing("approvals"))
]
Reason = Annotated[str | None, typer.Option(help="Why. The agent is told.")]


@app.command()
def run(
    profile: ProfileName,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="PROMPT", help="Standard input, if omitted and in place of `-`.")
    ] = None,
    session: Session = None,
    title: Annotated[str, typer.Option(help="A label for lists.")] = "",
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the run's id, and leave it running.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Leave out tool calls and progress.")] = False,
    tenant: Tenant = None,
    output: Output = "text",
) -> None:
    """Start a run and stream its answer. Ctrl-C cancels it."""
    prompt = _prompt(words or [])
    api = connect(tenant, _STREAM_RETRY_SECONDS)
    if detach:
        started = api.submit(profile, prompt, session=session, title=title)
        if output == "text":
            terminal.say(started.id)
        else:
            formats.show({"runId": started.id, "sessionId": started.session_id}, output)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    conversation = Conversation(api, profile, session, tenant)
    conversation.ask(prompt, Transcript(quiet=quiet, output=output), title)
    if sys.stderr.isatty() and not (quiet or session):
        terminal.note(f"Continue with --session {conversation.session}")


def _prompt(words: list[str]) -> str:
    if words.count("-") > 1 or (not words and sys.stdin.isatty()):
        raise Invalid("give a prompt after the profile, or pipe one in")
    prompt = " ".join(words)
    if "-" in words or not words:
        at = words.index("-") if words else 0
        prompt = "\n\n".join(filter(None, (" ".join(words[:at]), piped("prompt"), " ".join(words[at + 1 :]))))
    if not prompt.strip():
        raise Invalid("the prompt is empty")
    return prompt


@app.command()
def chat(profile: ProfileName, session: Session = None, tenant: Tenant = None) -> None:
    """Talk with a profile, a line at a time, in one session."""
    api = connect(tenant, _STREAM_RETRY_SECONDS)
    if not session:
        # A mistyped name should be told before a first message has been written.
        api.request("GET", route("profiles", profile))
    Conversation(api, profile, session, tenant).chat()


@app.command()
def logs(
    run_id: RunId,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Stay until the run ends, and exit as it does.")
    ] = False,
    tenant: Tenant = None,
    output: Output = "text",
) -> None:
    """Print a run's transcript."""
    api, run_id = connect(tenant, _STREAM_RETRY_SECONDS), run_id.removeprefix("run/")
    with Transcript(whole=True, output=output) as transcript:
        for event in api.stream(run_id) if follow else api.events(run_id):
            transcript.show(event)
    if follow:
        require_answer(event, run_id)


@app.command()
def cancel(
    run_ids: Annotated[list[str], typer.Argument(metavar="RUN", autocompletion=completing("runs"))],
    force: Annotated[bool, typer.Option("--force", help="End it even if its runner does not answer.")] = False,
    tenant: Tenant = None,
) -> None:
    """Stop runs, and those that they delegated."""
    api = connect(tenant)
    for run_id in (one.removeprefix("run/") for one in run_ids):
        done = api.request("POST", route("runs", run_id, "terminate"))["cancelled"] if force else api.cancel(run_id)
        terminal.say(f"run/{run_id} {'cancelled' if done else 'had already ended'}")


@app.command()
def approve(request: Request, reason: Reason = None, tenant: Tenant = None) -> None:
    """Let a waiting tool call go ahead."""
    _decide(request, True, reason, tenant)


@app.command()
def deny(request: Request, reason: Reason = None, tenant: Tenant = None) -> None:
    """Refuse a waiting tool call. The run goes on without it."""
    _decide(request, False, reason, tenant)


def _decide(request: str, approve: bool, reason: str | None, tenant: str | None) -> None:
    api = connect(tenant)
    approvals.decide(api, request.rpartition("/")[2], approve=approve, reason=reason)
