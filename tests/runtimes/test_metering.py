"""What the gateway does to a reply's bytes, wherever the network or its own pacing has cut them."""

import asyncio
import json
from itertools import pairwise

import aiohttp
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from orca_core.wire import Usage
from orca_runner.gateway.meter import Meter
from orca_runner.gateway.pacing import Beat
from tests.core.properties import seeded
from tests.support.server import serving


@seeded()
@given(
    st.lists(st.text() | st.just('\ndata: {"usage": {"output_tokens": 1}}\n')),
    st.sampled_from(["\n", "\r\n"]),
    st.data(),
)
def test_usage_is_read_wherever_a_reply_is_cut_and_never_from_its_text(texts, ending, data):
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 7, "output_tokens": 1}}},
        {"type": "message_delta", "usage": {"output_tokens": 9}},
        *({"type": "content_block_delta", "delta": {"text": text}} for text in texts),
    ]
    reply = "".join(f"event: one{ending}data: {json.dumps(event)}{ending * 2}" for event in events).encode()
    cuts = sorted(data.draw(st.sets(st.integers(0, len(reply)))))
    meter = Meter(0, streamed=True)

    for start, end in pairwise([0, *cuts, len(reply)]):
        meter.feed(reply[start:end])

    assert meter.usage() == Usage(input_tokens=7, output_tokens=9)


def test_replies_of_any_size_and_pace_pass_whole_on_connections_that_are_used_again():
    def piece(size, number):
        return bytes([number]) * size

    async def answer(request):
        size, pace = await request.json()
        response = web.StreamResponse()
        await response.prepare(request)
        for number in range(5):
            await response.write(piece(size, number))
            await asyncio.sleep(pace)
        return response

    async def relay(http, beat, size, pace, speaks_after):
        passed = bytearray()
        async with http.post("/", json=[size, pace]) as reply:
            async for chunk in beat.paced(reply, lambda: len(passed) > speaks_after):
                passed.extend(chunk)
        return passed

    async def play(url):
        beat = Beat()
        async with aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(total=30)) as http:
            for size in (1, 4096, 8192, 300_000):
                cases = [(pace, speaks_after) for pace in (0, 0.02) for speaks_after in (0, 10_000, 10**9)]
                replies = await asyncio.gather(*(relay(http, beat, size, *case) for case in cases))
                assert replies == [b"".join(piece(size, number) for number in range(5))] * len(cases)

    app = web.Application()
    app.router.add_post("/", answer)
    with serving(app, "127.0.0.1") as url:
        asyncio.run(play(url))
