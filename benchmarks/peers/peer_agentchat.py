# requirements: autogen-agentchat==0.7.5 autogen-ext[openai]==0.7.5 openai==3.76.1
"""AutoGen 0.4+: AssistantAgent and RoundRobinGroupChat on one shared model client."""

import harness as h
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient


def connect(url):
    return OpenAIChatCompletionClient(model=h.MODEL, base_url=url, api_key=h.KEY)


def make(client, index):
    return AssistantAgent(f"agent_{index}", client, system_message=h.persona(index))


async def interview(client, index):
    agent = make(client, index)
    h.KEPT.append(agent)
    for question in h.QUESTIONS:
        yield (await agent.run(task=question)).messages[-1].content


async def chat(client, turns):
    team = RoundRobinGroupChat([make(client, i) for i in range(h.SPEAKERS)], max_turns=turns)
    async for event in team.run_stream(task=h.TOPIC):
        if isinstance(event, TextMessage) and event.source != "user":
            yield event.content


if __name__ == "__main__":
    h.run(connect, interview, chat)
