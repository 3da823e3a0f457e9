"""Put BFCL items to autogen-agentchat, for `bfcl.py`. It needs no Townhall.

    pip install autogen-agentchat==0.7.5 "autogen-ext[openai]==0.7.5"
    python benchmarks/bfcl_autogen.py ITEMS.jsonl URL OUT.jsonl

`bfcl.py` writes the items. Those that OUT holds already are skipped.
"""

import asyncio
import json
import sys
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ToolCallRequestEvent
from autogen_core.tools import StaticWorkbench, ToolResult
from autogen_ext.models.openai import OpenAIChatCompletionClient


class Declared(StaticWorkbench):
    """Tools that are schemas alone."""

    def __init__(self, schemas):
        super().__init__([])
        self.schemas = schemas

    async def list_tools(self):
        return self.schemas

    async def call_tool(self, name, *_, **__):
        return ToolResult(name=name, result=[])


async def main(items, url, out):
    info = {"function_calling": True, "json_output": True, "structured_output": True}
    client = OpenAIChatCompletionClient(
        model="local",
        base_url=url,
        api_key="none",
        temperature=0,
        max_tokens=300,
        timeout=3600,
        parallel_tool_calls=True,
        model_info=info | {"vision": False, "family": "unknown"},
    )
    slots = asyncio.Semaphore(4)

    async def ask(item):
        async with slots:
            agent = AssistantAgent("assistant", client, workbench=Declared(item["functions"]))
            said = (await agent.run(task=item["question"])).messages
        asked = [message for message in said if isinstance(message, ToolCallRequestEvent)]
        calls = [[call.name, call.arguments] for event in asked for call in event.content]
        record = {"id": item["id"], "calls": calls, "text": "" if calls else said[-1].content}
        with out.open("a", encoding="utf-8") as file:
            print(json.dumps(record), file=file)

    await asyncio.gather(*map(ask, items))


def records(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


if __name__ == "__main__":
    items, url, out = sys.argv[1:]
    Path(out).touch()
    done = {record["id"] for record in records(Path(out))}
    asyncio.run(
        main([item for item in records(Path(items)) if item["id"] not in done], url, Path(out))
    )
