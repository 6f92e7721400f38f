"""Profiles, runs and events as A2A's objects."""

import hashlib
from datetime import datetime

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict, ParseDict

from orca_conductor.runs import RunHandle
from orca_core.codec import Json, dumps
from orca_core.profiles import Profile
from orca_core.wire import RunSummary

TEXT = "text/plain"
STATES = {
    "running": a2a.TASK_STATE_WORKING,
    "ok": a2a.TASK_STATE_COMPLETED,
    "cancelled": a2a.TASK_STATE_CANCELED,
    "error": a2a.TASK_STATE_FAILED,
    "interrupted": a2a.TASK_STATE_FAILED,
}


def card(profile: Profile, url: str) -> Json:
    description = profile.description or f"The agent {profile.name}."
    fields = {
        "name": profile.name,
        "description": description,
        "version": hashlib.sha256(dumps(profile)).hexdigest()[:12],
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version} for version in ("1.0", "0.3")
        ],
        "capabilities": {"streaming": True, "pushNotifications": False},
        "securitySchemes": {"apiKey": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"apiKey": {}}}],
        "defaultInputModes": [TEXT, "application/json"],
        "defaultOutputModes": [TEXT],
        "skills": [{"id": profile.name, "name": profile.name, "description": description, "tags": ["agent"]}],
    }
    return agent_card_to_dict(ParseDict(fields, a2a.AgentCard()))


def prompt(message: a2a.Message) -> str:
    texts = []
    for part in message.parts:
        if part.HasField("raw") or part.HasField("url"):
            raise ContentTypeNotSupportedError("file parts are not supported: send text or data")
        texts.append(dumps(MessageToDict(part.data)).decode() if part.HasField("data") else part.text)
    if not any(texts):
        raise InvalidParamsError("the message has no text")
    return "\n".join(texts)


def artifact(text: str) -> a2a.Artifact:
    return a2a.Artifact(artifact_id="answer", name="answer", parts=[a2a.Part(text=text)])


def status(run: RunHandle, state: str, at: str, note: str | None = None) -> a2a.TaskStatus:
    shown = a2a.TaskStatus(state=STATES[state], timestamp=datetime.fromisoformat(at))
    if note:
        note_id = hashlib.sha256(f"{run.run_id}{at}{note}".encode()).hexdigest()[:32]
        shown.message.CopyFrom(_message(run, note_id, a2a.ROLE_AGENT, note))
    return shown


def final_status(run: RunHandle, terminal: Json) -> a2a.TaskStatus:
    if terminal["type"] == "result":
        return status(run, "ok", terminal["ts"])
    return status(run, terminal["status"], terminal["ts"], terminal["message"])


def task(run: RunHandle, summary: RunSummary, terminal: Json, text: str) -> a2a.Task:
    """With no `terminal` event the task is still working, and `text` is its answer so far."""
    asked = summary.sub_task
    return a2a.Task(
        id=run.run_id,
        context_id=run.session_id,
        status=final_status(run, terminal) if terminal else status(run, "running", summary.started_at),
        artifacts=[artifact(text)] if text else [],
        history=[_message(run, asked.id or run.run_id, a2a.ROLE_USER, asked.prompt)],
    )


def _message(run: RunHandle, message_id: str, role: a2a.Role, text: str) -> a2a.Message:
    return a2a.Message(
        message_id=message_id, task_id=run.run_id, context_id=run.session_id, role=role, parts=[a2a.Part(text=text)]
    )
