"""Commands for skills."""

from pathlib import Path
from typing import Annotated

import typer

from orca_cli import kinds, terminal
from orca_cli.commands.access import group, removal
from orca_cli.commands.options import ProfileName, Tenant, completing, connect
lazy from orca_cli import skills
lazy from orca_client.client import route

app = typer.Typer()
commands = group(app, kinds.SKILL, "Upload SKILL.md folders, and give them to profiles.")
removal(commands, kinds.SKILL, "delete", "Delete skills.")
SkillName = Annotated[str, typer.Argument(metavar="SKILL", autocompletion=completing("skills"))]


@commands.command()
def push(
    paths: Annotated[list[Path], typer.Argument(metavar="FOLDER", help="A skill's folder, or a folder of them.")],
    tenant: Tenant = None,
) -> None:
    """Make the stored skills match these folders."""
    api = connect(tenant)
    for folder in skills.find(paths):
        skills.push(api, folder)


@commands.command()
def attach(skill: SkillName, profile: ProfileName, tenant: Tenant = None) -> None:
    """Give a skill to a profile's new sessions."""
    connect(tenant).request("POST", route("profiles", profile, "skills", skill))
    terminal.say(f"skill/{skill} attached to agentprofile/{profile}")


@commands.command()
def detach(skill: SkillName, profile: ProfileName, tenant: Tenant = None) -> None:
    """Take a skill from a profile's new sessions."""
    connect(tenant).request("DELETE", route("profiles", profile, "skills", skill))
    terminal.say(f"skill/{skill} detached from agentprofile/{profile}")
