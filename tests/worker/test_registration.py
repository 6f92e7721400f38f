"""The pool's rules for a sandbox's tokens, with a backend that hands them to the test in place of a worker."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from orca_core.errors import Unauthorized
from orca_core.settings import RunnerSettings
from orca_core.store.database import open_database
from orca_runner.runner import Runner
from orca_runner.sandboxes.pool import Pool


class HandingOver:
    def __init__(self):
        self.created = asyncio.Queue()

    async def create(self, sandbox_id, token, _template):
        self.created.put_nowait((sandbox_id, token))

    async def delete(self, sandbox_id):
        pass


def test_the_token_in_a_sandboxs_spec_registers_one_worker_and_opens_nothing_else(tmp_path):
    url = f"sqlite:///{tmp_path}/orca.db"
    settings = RunnerSettings(
        database_url=url, component_token="x" * 16, encryption_keys=["key"], RUNNER_BASE_URL="http://127.0.0.1:1"
    )

    async def play():
        async with open_database(url) as store, AsyncExitStack() as resources:
            runner, backend = Runner(settings, store, resources), HandingOver()
            await resources.enter_async_context(runner.tasks)
            pool, runner.started = Pool(runner, backend), True
            pool.policy_changed()
            (one, token), (other, others_token) = await backend.created.get(), await backend.created.get()

            pool.tokens.register(token, "mine", one, None)
            pool.tokens.register(token, "mine", one, None)

            assert pool.tokens.holder("mine").id == one
            for attempt in (
                (token, "latecomer's", one, None),
                ("mine", "latecomer's", one, None),
                (others_token, "mine", other, None),
                (others_token, "another's", one, None),
            ):
                with pytest.raises(Unauthorized):
                    pool.tokens.register(*attempt)
            pool.lost(one, "evicted")
            for spent in (token, others_token, "mine"):
                with pytest.raises(Unauthorized):
                    pool.tokens.holder(spent)

    asyncio.run(play())
