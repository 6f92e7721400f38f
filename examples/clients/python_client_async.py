"""Three runs at once, each in a sandbox of its own. Start `orcactl up` first."""

import asyncio

from orca_client import AsyncClient


async def main() -> None:
    async with AsyncClient() as orca:
        answers = await asyncio.gather(*(orca.run("demo", f"Question {number}") for number in range(3)))
    for answer in answers:
        print(answer.session_id, answer.text.splitlines()[-1])


asyncio.run(main())
