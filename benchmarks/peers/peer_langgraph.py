# requirements: langgraph==1.3.6 langchain-openai==1.8.11 openai==3.76.1
"""LangGraph without a checkpointer: one compiled graph serves every agent."""

from types import SimpleNamespace

import harness as h
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph


def connect(url):
    model = ChatOpenAI(model=h.MODEL, base_url=url, api_key=h.KEY)

    async def answer(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
    return SimpleNamespace(model=model, graph=graph)


async def interview(client, index):
    history = [SystemMessage(h.persona(index))]
    h.KEPT.append(history)
    for question in h.QUESTIONS:
        history[:] = (await client.graph.ainvoke({"messages": [*history, HumanMessage(question)]}))[
            "messages"
        ]
        yield history[-1].content


async def chat(client, turns):
    def add_speaker(speaker):
        name, successor = f"agent_{speaker}", f"agent_{(speaker + 1) % h.SPEAKERS}"

        async def speak(state):
            transcript = [message.content for message in state["messages"][1:]]
            return {"messages": [await client.model.ainvoke(h.heard(transcript, speaker))]}

        async def route(state):
            return END if len(state["messages"]) > turns else successor

        builder.add_node(name, speak).add_conditional_edges(name, route)

    builder = StateGraph(MessagesState).add_edge(START, "agent_0")
    for speaker in range(h.SPEAKERS):
        add_speaker(speaker)
    async for update in builder.compile().astream({"messages": [HumanMessage(h.TOPIC)]}):
        yield next(iter(update.values()))["messages"][-1].content


if __name__ == "__main__":
    h.run(connect, interview, chat)
