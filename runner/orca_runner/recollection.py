"""The memories that are put before a prompt."""

from contextlib import suppress
from functools import partial

from orca_core.errors import Unavailable
from orca_core.store import memories, recall
from orca_runner.journal import persistently
from orca_runner.run import Run
from orca_runner.volumes import space_of

_MATCHES = 8
_PREFERENCES = 5
_EXCERPT_CHARACTERS = 1000


async def block(run: Run) -> str:
    """Each memory is one line of a list, so none can pass for the block's end."""
    read, bank = run.runner.store.read, (space_of(run.session), run.session.profile.name)
    matches = await persistently(partial(read, recall.search, *bank, run.task.prompt, _MATCHES))
    preferences = await persistently(partial(read, recall.preferences, *bank, _PREFERENCES))
    count_use(run, matches)
    lines = {one.id: _line(one) for one in (*preferences, *(match.memory for match in matches))}
    return f"--- CONTEXT FROM MEMORY ---\n{''.join(lines.values())}---\n\n" if lines else ""


def count_use(run: Run, matches: list[recall.Match]) -> None:
    """The run does not wait for this write, which only tunes later rankings."""

    async def count() -> None:
        used = [match.memory.id for match in matches]
        with suppress(Unavailable):
            await run.runner.store.write(memories.touch, space_of(run.session), used)

    if matches:
        run.runner.tasks.start(count())


def _line(memory: memories.Memory) -> str:
    text = memory.processed_content
    if len(text) > _EXCERPT_CHARACTERS:
        text = f"{text[:_EXCERPT_CHARACTERS]} [memory_search gives the rest]"
    return f"- ({memory.category}, {memory.created_at[:10]}) {text}\n"
