"""A first run: a stack, a profile and one prompt, all thrown away afterwards."""

import os
import tempfile
from pathlib import Path

from pydantic import ValidationError

from orca_cli import layout, manifests, stack, terminal
from orca_cli.conversation import Conversation
from orca_cli.doctor import machine
from orca_cli.transcript import Transcript
from orca_core.errors import Invalid, describe_invalid
from orca_core.profiles import ProfileSpec
from orca_core.providers import PROVIDERS, SCRIPTED

_SCRIPT = """/write_file {"path": "hello.txt", "content": "Hello from a sandbox"}
/read_file {"path": "hello.txt"}
"""
_PROMPT = "Write a haiku about orcas to the file haiku.txt, read it back, and tell me the time."


def show(model: str | None, prompt: str | None) -> None:
    example = manifests.load([Path(__file__).with_name("hello.yaml")])
    hello = example.profiles[0]
    if model:
        hello.spec = _with_model(hello.spec, model)
    scripted = hello.spec.provider_and_model[0] == SCRIPTED
    if not prompt:
        prompt = _SCRIPT + ("$ wc hello.txt" if machine.can_isolate() else "/time_now") if scripted else _PROMPT
    # These may belong to a real installation, which a demo must not touch.
    for name in (*layout.KEY_VARIABLES, "ORCA_DATABASE_URL", "ORCA_RUN_LOG"):
        os.environ.pop(name, None)
    terminal.note(f"Starting a throwaway stack, to run the profile hello on {hello.spec.model}.")
    with tempfile.TemporaryDirectory(prefix="orca-demo-") as data, stack.running(0, Path(data), example, []) as local:
        Conversation(local.api, hello.metadata.name, None).ask(prompt, Transcript())
    terminal.say(_next_steps(scripted))


def _with_model(spec: ProfileSpec, model: str) -> ProfileSpec:
    try:
        spec = ProfileSpec.model_validate(spec.to_wire() | {"model": model, "description": None})
    except ValidationError as error:
        raise Invalid(describe_invalid(error.errors())) from None
    name = spec.provider_and_model[0]
    if name != SCRIPTED and name not in machine.providers():
        one = PROVIDERS[name]
        raise Invalid(f"no key for provider {name}: set {one.key_variable}, or {one.url_variable} for your own server")
    return spec


def _next_steps(scripted: bool) -> str:
    orcactl = terminal.program()
    keep = f"""
Keep a stack running, with its dashboard, and talk to it from another terminal:

  {orcactl} up
  {orcactl} chat demo"""
    real = f"""

Run a real model with one command (the providers are {", ".join(PROVIDERS)}):

  ANTHROPIC_API_KEY=... {orcactl} demo --model anthropic:claude-sonnet-4-6 'Which OS is your sandbox?'"""
    return keep + real * scripted
