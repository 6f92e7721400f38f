import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web


@contextmanager
def serving(app, host="127.0.0.1"):
    """Serves an aiohttp application on a thread, and gives its URL."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)

    def on_loop(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result(30)

    on_loop(runner.setup())
    on_loop(web.TCPSite(runner, host, 0, backlog=2048).start())
    try:
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        on_loop(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
