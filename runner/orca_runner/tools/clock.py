from datetime import UTC, datetime

from orca_core.codec import Json
from orca_runner.tools import Call, tool


@tool("@default")
async def time_now(call: Call) -> Json:
    """The current date and time, in UTC."""
    return {"now": datetime.now(UTC).isoformat(timespec="seconds")}
