"""Helpers for the tests of teams."""

import json
import re
from pathlib import Path

import townhall
from tests.support import run
from townhall import Assistant, Call


def who(request):
    """The agents of `cast` have their name for a role."""
    return request.messages[0].text.splitlines()[0]


def cast(*names, **settings):
    return [Assistant(name=name, role=name, **settings) for name in names]


def numbered(request):
    """Say something new each time."""
    if request.options:
        return request.options[0]
    return (
        f"{who(request)} makes point {sum(it.role == 'assistant' for it in request.messages) + 1}"
    )


def calling(*calls):
    """Make each call or list of calls in turn, and then report the last results."""

    def script(request):
        made = sum(bool(it.calls) for it in request.messages)
        if request.may_call and request.tools and made < len(calls):
            return calls[made]
        return f"Told: {request.messages[-1].text}"

    return script


def play(script=numbered, out="out", options=None, **settings):
    settings = {"task": "Do it."} | settings if "tasks" not in settings else settings
    return run(townhall.Team(**settings), out, script, **(options or {}))


def using(tools, *calls, out="out", **options):
    return play(calling(*calls), out, options, agents=[Assistant(tools=tools)])


def lines(out="out", role=None):
    text = Path(out, "transcript.jsonl").read_text("utf-8")
    return [it for it in map(json.loads, text.splitlines()) if it["role"] == (role or it["role"])]


def speakers(out="out"):
    return [it["speaker"] for it in lines(out, "agent") if "room" not in it]


def calls(out="out"):
    return [(it["outcome"], re.sub(r"\s+", " ", it["text"])) for it in lines(out, "tool")]


def python(code):
    return Call("python", {"code": code})
