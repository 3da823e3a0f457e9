# requirements: ag2[openai]==0.14.0 openai==2.54.0
"""AG2 before 1.0: ConversableAgent and GroupChat."""

import autogen
import harness as h
from autogen import ConversableAgent, GroupChat, GroupChatManager


def connect(url):
    entry = {"model": h.MODEL, "base_url": url, "api_key": h.KEY}
    return autogen.LLMConfig(entry)


def make(config, index):
    return ConversableAgent(
        f"agent_{index}", h.persona(index), llm_config=config, human_input_mode="NEVER"
    )


async def interview(config, index):
    agent, messages = make(config, index), []
    h.KEPT.append((agent, messages))
    for question in h.QUESTIONS:
        messages.append({"role": "user", "content": question})
        reply = await agent.a_generate_reply(messages)
        text = reply["content"] if isinstance(reply, dict) else reply
        messages.append({"role": "assistant", "content": text})
        yield text


async def chat(config, turns):
    agents = [make(config, i) for i in range(h.SPEAKERS)]
    group = GroupChat(agents, [], max_round=turns + 1, speaker_selection_method="round_robin")
    manager = GroupChatManager(group, llm_config=False, silent=True)
    try:
        await agents[-1].a_initiate_chat(manager, message=h.TOPIC, silent=True)
    finally:  # report the turns taken before an error too
        for message in group.messages[1:]:
            yield message["content"]


if __name__ == "__main__":
    h.run(connect, interview, chat)
