"""Create a profile, stream a run, and continue its session. Start `orcactl up` first."""

from orca_client import Client
from orca_core.profiles import Profile

with Client() as orca:
    orca.put_profile(Profile(name="clock", model="demo:scripted"))

    run = orca.submit("clock", "What time is it?")
    for event in orca.stream(run.id):
        if event["type"] == "assistant":
            print(event["message"], end="", flush=True)
        elif event["type"] == "tool_call":
            print(f"[{event['toolName']}]")
        elif event["type"] == "error":
            raise SystemExit(event["message"])

    print("\n" + orca.run("clock", "And now?", session=run.session_id).text)
