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


def make_parser(doc, name, *, data=True, items=50):
    """Make a parser with the usual options. With `data`, it also takes a folder of items."""
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    if data:
        parser.add_argument("data", type=Path, help="the folder that holds items.jsonl")
        parser.add_argument("--items", type=int, default=items, help="how many to draw")
        parser.add_argument("--skip", type=int, default=0, help="draw others, to try ideas on")
    parser.add_argument("--model", default="local")
    parser.add_argument("--out", type=Path, default=Path(f"runs/bench-{name}"))
    return parser


def read_records(file):
    """Read a JSON Lines file."""
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def draw_items(args):
    """Draw `args.items` items at random. A larger draw includes the items of a smaller one."""
    items = read_records(args.data / "items.jsonl")
    return random.Random(0).sample(items, len(items))[args.skip :][: args.items]


def load_template(name):
    """Load one of the templates that ship with Townhall."""
    return townhall.load_study(templates.folder_of(name))


def vary_team(team, tasks, **changes):
    """Return a one-agent team with other tasks, changed settings and no baseline."""
    (agent,) = team.agents
    agent = townhall.Assistant(
        **{name: getattr(agent, name) for name in agent.model_fields_set} | changes
    )
    return team.on(tasks).model_copy(update={"agents": (agent,), "baseline": False})


async def ask(scope, system, question, max_tokens, temperature=0, **more):
    """Make one call with a system message and a question."""
    messages = Message("system", system), Message("user", question)
    return await scope.complete(
        townhall.Request(messages=messages, max_tokens=max_tokens, temperature=temperature, **more)
    )


def ask_plainly(prompts, args, max_tokens):
    """Return one greedy reply for each prompt, which is a system message and a question."""

    async def ask_all():
        async with townhall.convene("plain", model=args.model, out=args.out / "plain") as scope:
            return await asyncio.gather(
                *(ask(scope / str(key), *prompt, max_tokens) for key, prompt in prompts.items())
            )

    replies = asyncio.run(ask_all())
    tokens = sum(reply.usage.prompt_tokens + reply.usage.reply_tokens for reply in replies)
    print(f"plain: 1 call and {tokens / len(replies):.0f} tokens an item")
    return [reply.text for reply in replies]


def run_team(team, args, name="team"):
    """Run a team, print its cost for each task, and exit if it did not finish."""
    results = townhall.run(team, model=args.model, out=args.out / name)
    if not results.complete:
        raise SystemExit(results.summary["problem"])
    rows = results.tasks()
    print(f"{name}: {rows.calls.mean():.1f} calls and {rows.tokens.mean():.0f} tokens an item")
    return results


def show(name, scores):
    """Print the mean of scores from 0 to 1, with its 95% interval."""
    (mean,) = weighted_shares(np.array(scores, float)[:, None], np.ones(len(scores)))
    print(f"{name}: {mean.share:.1%} ({mean.low:.1%} to {mean.high:.1%}) of {len(scores)}")


def compare(ours, others):
    """Print each contender's mean score, and how far ours leads it on the same items."""
    show("ours", ours)
    for name, scores in others.items():
        show(name, scores)
        lead = paired_lead([float(a) - float(b) for a, b in zip(ours, scores, strict=True)])
        print(f"  ours leads by {lead.share:+.1%} ({lead.low:+.1%} to {lead.high:+.1%})")
