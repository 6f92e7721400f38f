import os

from openai import OpenAI

client = OpenAI(base_url=f"{os.environ['ORCA_API_URL']}/v1", api_key=os.environ["ORCA_API_KEY"])

messages = [{"role": "user", "content": "What time is it?"}]
for chunk in client.chat.completions.create(model="demo", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="", flush=True)
print()

first = client.responses.create(model="demo", input="What time is it?")
print(client.responses.create(model="demo", input="And now?", previous_response_id=first.id).output_text)
