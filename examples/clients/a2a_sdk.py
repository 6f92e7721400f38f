import asyncio
import os

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_text_message
from a2a.types import Role, SendMessageRequest


async def main():
    headers = {"Authorization": f"Bearer {os.environ['ORCA_API_KEY']}"}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        client = await create_client(f"{os.environ['ORCA_API_URL']}/a2a/demo", ClientConfig(httpx_client=http))
        request = SendMessageRequest(message=new_text_message("What time is it?", role=Role.ROLE_USER))
        async for event in client.send_message(request):
            if event.HasField("artifact_update"):
                print(get_artifact_text(event.artifact_update.artifact), end="", flush=True)


asyncio.run(main())
