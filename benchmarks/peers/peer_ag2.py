# requirements: ag2[openai]==1.2.1 openai==3.76.1
"""AG2 1.x: Agent.ask, and a round-robin `discussion` channel on an in-memory hub.

By default the channel shows each speaker only recent turns and offers it tools, so
`chat` prompts differ from the other peers'. All agents share one HTTP client.
"""

import asyncio

import harness as h
import httpx2
from ag2 import Agent
from ag2.config import OpenAIConfig
from ag2.knowledge import MemoryKnowledgeStore
from ag2.network import EV_TEXT, BaseHubListener, Hub

STALL_SECONDS = 20


def connect(url):
    shared = httpx2.AsyncClient(timeout=600)
    return OpenAIConfig(model=h.MODEL, base_url=url, api_key=h.KEY, http_client=shared)


def make(config, index):
    return Agent(f"agent_{index}", prompt=h.persona(index), config=config)


async def interview(config, index):
    last = make(config, index)
    for question in h.QUESTIONS:
        last = await last.ask(question)
        yield last.body
    h.KEPT.append(last)


class Posts(BaseHubListener):
    def __init__(self):
        self.texts = asyncio.Queue()

    async def on_envelope_posted(self, envelope, metadata):
        if envelope.event_type == EV_TEXT and envelope.event_data["text"] != h.TOPIC:
            self.texts.put_nowait(envelope.event_data["text"])


async def chat(config, turns):
    hub, posts = await Hub.open(MemoryKnowledgeStore()), Posts()
    hub.register_listener(posts)
    members = [await hub.register(make(config, i), attach_plugin=False) for i in range(h.SPEAKERS)]
    channel = await members[0].open(type="discussion", target=[m.agent_id for m in members[1:]])
    await channel.send(h.TOPIC)
    try:
        for _ in range(turns):  # a failed turn raises nothing here, so silence is timed
            yield await asyncio.wait_for(posts.texts.get(), STALL_SECONDS)
    finally:
        await channel.close()
        await hub.close()


if __name__ == "__main__":
    h.run(connect, interview, chat)
