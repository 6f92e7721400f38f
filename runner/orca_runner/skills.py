"""What the model is told of its profile's skills."""

from functools import partial

from orca_core.store import skills as stored
from orca_runner.journal import persistently
from orca_runner.run import Run

# A short skill costs less in the system prompt than the model call that would read it.
_INLINE_CHARACTERS = 2000
_INLINE_SKILLS = 8


async def section(run: Run, names: list[str]) -> str:
    """For the system prompt."""
    skills = await persistently(partial(run.runner.store.read, stored.named, run.session.tenant, names))
    for name in sorted(set(names) - {skill.name for skill in skills}):
        run.progress(f"the profile's skill {name} does not exist, so this run is without it: create it, or detach it")
    if not skills:
        return ""
    lines = [
        "# Skills",
        "When a task fits one of these skills, follow its instructions. If they are not shown here, read them first "
        "with read_skill, which also reads the skill's files. Run its scripts with run_skill_script.",
        *(f"- {skill.name}: {' '.join(skill.description.split())}" for skill in skills),
    ]
    for skill in [one for one in skills if len(one.body) <= _INLINE_CHARACTERS][:_INLINE_SKILLS]:
        lines += ["", f"## Instructions of {skill.name}", skill.body.strip()]
    return "\n".join(lines)
