import asyncio
import base64
import json
from itertools import groupby

from hypothesis import given
from hypothesis import strategies as st

from orca_core.limits import EVENT_BYTES, STATE_CHUNK_BYTES
from orca_worker.outbox import Outbox, state_events
from tests.core.properties import seeded

TEXT = st.text(min_size=1, max_size=5) | st.just("\0" * 200_000)
STEPS = st.lists(st.tuples(st.just("text"), TEXT) | st.tuples(st.sampled_from(["progress", "yield"]), st.text()))


def merged(pairs):
    return [(kind, "".join(text for _, text in run)) for kind, run in groupby(pairs, lambda pair: pair[0])]


@seeded(100)
@given(STEPS)
def test_all_text_and_events_come_out_in_order_in_events_that_fit_the_limit(steps):
    async def play():
        outbox = Outbox()

        async def read():
            return [line async for chunk in outbox.chunks() for line in chunk.split(b"\n")[:-1]]

        reading = asyncio.create_task(read())
        for kind, text in steps:
            if kind == "yield":
                await asyncio.sleep(0)
            else:
                outbox.text(text) if kind == "text" else outbox.event({"type": kind, "message": text})
        outbox.close()
        return await reading

    lines = asyncio.run(play())

    sent = [("assistant" if kind == "text" else kind, text) for kind, text in steps if kind != "yield"]
    assert merged(tuple(json.loads(line).values()) for line in lines) == merged(sent)
    assert all(len(line) < EVENT_BYTES for line in lines)


def test_the_first_piece_goes_at_once_and_later_ones_go_together_with_nothing_to_push_them():
    async def play():
        outbox = Outbox()
        chunks = outbox.chunks()
        first = asyncio.ensure_future(anext(chunks))
        outbox.text("a")
        await asyncio.sleep(0)
        assert first.done()
        outbox.text("b")
        outbox.text("c")
        second = await asyncio.wait_for(anext(chunks), 30)
        await chunks.aclose()
        return [json.loads(chunk)["message"] for chunk in (first.result(), second)]

    assert asyncio.run(play()) == ["a", "bc"]


def test_state_is_sent_in_bounded_chunks_that_add_up():
    data = bytes(range(256)) * 5000

    chunks = [base64.b64decode(event["data"]) for event in state_events(data)]

    assert (b"".join(chunks), max(map(len, chunks))) == (data, STATE_CHUNK_BYTES)
