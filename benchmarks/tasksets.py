"""What the benchmarks of teams share: drawing items, the plain call, and paired differences."""

import argparse
import asyncio
import json
import random
from pathlib import Path

import numpy as np

import townhall
from townhall.analysis.contrasts import paired_lead
from townhall.analysis.shares import weighted_shares
from townhall.core.model import Message
from townhall.engine import templates


def parser_for(doc, name, *, data=True, items=50):
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    if data:
        parser.add_argument("data", type=Path, help="the folder that holds items.jsonl")
        parser.add_argument("--items", type=int, default=items, help="how many to draw")
        parser.add_argument("--skip", type=int, default=0, help="draw others, to try ideas on")
    parser.add_argument("--model", default="local")
    parser.add_argument("--out", type=Path, default=Path(f"runs/bench-{name}"))
    return parser


def records(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def drawn(args):
    """Draw at random. A larger number keeps the items of a smaller one."""
    items = records(args.data / "items.jsonl")
    return random.Random(0).sample(items, len(items))[args.skip :][: args.items]


def template(name):
    return townhall.load_study(templates.folder_of(name))


def varied(team, tasks, **changes):
    """Give a team of one on other tasks, with other settings, and with no baseline beside it."""
    (agent,) = team.agents
    agent = townhall.Assistant(
        **{it: getattr(agent, it) for it in agent.model_fields_set} | changes
    )
    return team.on(tasks).model_copy(update={"agents": (agent,), "baseline": False})


async def ask(scope, system, question, max_tokens, temperature=0, **more):
    messages = Message("system", system), Message("user", question)
    return await scope.complete(
        townhall.Request(messages=messages, max_tokens=max_tokens, temperature=temperature, **more)
    )


def plain(prompts, args, max_tokens):
    """Give one greedy reply to each pair of a system message and a question."""

    async def ask_all():
        async with townhall.convene("plain", model=args.model, out=args.out / "plain") as scope:
            return await asyncio.gather(
                *(ask(scope / str(k), *it, max_tokens) for k, it in prompts.items())
            )

    replies = asyncio.run(ask_all())
    tokens = sum(it.usage.prompt_tokens + it.usage.reply_tokens for it in replies)
    print(f"plain: 1 call and {tokens / len(replies):.0f} tokens an item")
    return [it.text for it in replies]


def played(team, args, name="team"):
    results = townhall.run(team, model=args.model, out=args.out / name)
    if not results.complete:
        raise SystemExit(results.summary["problem"])
    rows = results.tasks()
    print(f"{name}: {rows.calls.mean():.1f} calls and {rows.tokens.mean():.0f} tokens an item")
    return results


def show(name, scores):
    (it,) = weighted_shares(np.array(scores, float)[:, None], np.ones(len(scores)))
    print(f"{name}: {it.share:.1%} ({it.low:.1%} to {it.high:.1%}) of {len(scores)}")


def compare(ours, others):
    """Print each one's mean, and how far ours leads it on the same items."""
    show("ours", ours)
    for name, scores in others.items():
        show(name, scores)
        lead = paired_lead([float(a) - float(b) for a, b in zip(ours, scores, strict=True)])
        print(f"  ours leads by {lead.share:+.1%} ({lead.low:+.1%} to {lead.high:+.1%})")
