"""A TCP proxy in front of a server that the test started, which the test can cut or stall."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from tests.support.ports import free_port


class Link:
    def __init__(self, target_port):
        self.port, self._target = free_port(), target_port
        self.trap = None
        """Is shown all that goes to the server. When it says so, the link is cut before the answer comes back."""
        self.stall_on_trap = False
        """The trap leaves connections open and silent, as a frozen client or a dropped route does."""
        self.down = False
        self._writers = set()
        self._loop = asyncio.new_event_loop()

    def cut(self):
        self.down = True
        self._loop.call_soon_threadsafe(self._close_all)

    def mend(self):
        self._loop.call_soon_threadsafe(self._close_all)
        self._loop.call_soon_threadsafe(setattr, self, "down", False)

    def _close_all(self):
        for writer in self._writers:
            writer.close()

    async def _connect(self, from_client, to_client):
        writers = {to_client}
        with suppress(OSError):
            if not self.down:
                from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target)
                writers.add(to_server)
                self._writers |= writers
                await asyncio.gather(
                    self._pipe(from_client, to_server, True), self._pipe(from_server, to_client, False)
                )
        for writer in writers:
            writer.close()

    async def _pipe(self, reader, writer, outgoing):
        with suppress(OSError):
            while data := await reader.read(65536):
                if not (self.down or writer.is_closing()):
                    writer.write(data)
                    if outgoing and self.trap and self.trap(data):
                        self.trap, self.down = None, True
                        if not self.stall_on_trap:
                            self._loop.call_later(0.2, self._close_all)
        if not (self.down and self.stall_on_trap):
            writer.close()

    async def _serve(self, stop):
        async with await asyncio.start_server(self._connect, "127.0.0.1", self.port):
            await stop.wait()
            self.stall_on_trap = False
            self._close_all()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    @contextmanager
    def running(self):
        stop = asyncio.Event()
        thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve(stop)], daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._loop.call_soon_threadsafe(stop.set)
            thread.join(30)
            self._loop.close()
