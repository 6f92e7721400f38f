import os

import httpx

url = os.environ["ORCA_API_URL"]

# An admin publishes the profile, and makes a chat key for each site or app that may call it.
with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {os.environ['ORCA_API_KEY']}"}) as admin:
    if admin.get("/api/profiles/demo/published").status_code == 404:
        admin.post("/api/profiles/demo/publish").raise_for_status()
    chat_key = admin.post("/api/profiles/demo/keys", json={"label": "example"}).raise_for_status().json()["token"]

# A caller needs only that key.
with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {chat_key}"}, timeout=70) as caller:
    conversation = None
    for message in ("What time is it?", "And now?"):
        body = {"message": message, "conversation_id": conversation}
        answer = caller.post("/v1/chat/default/demo", json=body).raise_for_status().json()
        conversation = answer["conversation_id"]
        print(answer["message"])
