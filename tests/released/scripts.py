"""Scripts for the model, which steer the studies in `features-N` through their branches.

Every reply depends only on its request, so a study takes the same course each time.
"""

import base64
import io
import random
import re

from PIL import Image

from tests.support import varied
from tests.wire_server import instance
from townhall import Call
from townhall.core.model import Reply, Usage
from townhall.core.text import digest

PARTY = "Ada is giving a party at the Park at 1 pm."
RETURNS = "A teapot can be returned within 30 days."
STUBBORN = "You never change your answer."
ARGUMENTS = {
    "calculate": {"expression": "6 * 7"},
    "date_after": {"date": "2024-01-31", "days": 1},
    "days_between": {"first": "2024-01-01", "second": "2024-03-01"},
    "convert_units": {"amount": 2, "from_unit": "km", "to_unit": "m"},
    "query_tables": {"sql": "SELECT * FROM prices"},
    "python": {"code": "print(6 * 7)"},
    "shell": {"command": "echo tea"},
    "read_file": {"path": "prices.csv"},
    "write_file": {"path": "note.txt", "text": "tea"},
    "start_helper": {"name": "Helper", "task": "What is 6 times 7?"},
    "message_helper": {"name": "Helper", "text": "Are you sure?"},
    "properties": {"compound": "CCO"},
    "similarity": {"compound": "CCO", "other": "CCCO"},
    "count_groups": {"compound": "CCO", "group": "O"},
    "rank_compounds": {"compounds": ["CCO", "CCCO"]},
    "draw_molecule": {"compound": "CCO"},
    "refund": {"item": "tea"},
}
"""For the tools that need sensible ones. Any other argument is made up from its schema."""

REPLIES = {
    "between two lines of": "```\nprint(6 * 7)\n```",
    "as a Python `assert` line": "```python\nassert 6 * 7 == 41\n```",
    "Plan it in at most": {
        "steps": [{"do": "Find six.", "needs": []}, {"do": "Multiply it.", "needs": [1]}]
    },
    "List the source files": {"files": [{"path": "double.py", "purpose": "Doubles a number."}]},
    "If a choice that matters is left open": {"questions": ["Whole numbers only?"]},
    "List only the files": {"files": [{"path": "greet.py", "purpose": "Greets."}]},
    "Say in one short sentence what to look up": "Look it up.",
    "If these results settle it": "Found: 42.",
    "general conclusions": {"notes": [{"lines": [1, 2], "text": "People like company."}]},
}
"""For the requests whose last message has these words."""


def random_for(request):
    return random.Random(digest(request.text, request.seed))


def cooperative(request):
    """Reply as asked. Call each offered tool once, and pass on any news."""
    last = request.messages[-1]
    if request.options:
        return choose(request)
    if "Write that up as the slogan" in last.text:  # Everyone has the same idea.
        return {"words": "Tea is always a good idea."}
    if request.tools and request.may_call and not last.results:
        return call_every_tool(request)
    for words, reply in REPLIES.items():
        if words in last.text and isinstance(reply, dict) == bool(request.schema):
            return reply
    if request.schema:
        return fill_schema(request)
    if "names, places and times: " in last.text:
        return f"{made_up_words(request)} {PARTY} {made_up_words(request).upper()[::-1]}"
    if "best estimate as a percentage" in request.cue:
        return f"{request.lead}40%"
    if request.lead == "Name:":
        return invent_person(request)
    if request.lead.startswith("```"):
        programs = "print(6 * 7)", "1 / 0", "pass"
        return f"```python\n{programs[len(request.messages) // 2 % 3]}\n```"
    return made_up_words(request)


def made_up_words(request):
    return " ".join(varied(request).split()[:6]) + "."


def choose(request):
    if request.messages[-1].text.startswith("What colour"):
        return colour_of(request.messages[-1].images[0])
    if "Is the old note out of date?" in request.text:
        return "Yes"
    if "small town" in request.text:
        return next(option for option in request.options if option.startswith(("Yes", "Goes")))
    return varied(request)


def colour_of(image):
    pixels = Image.open(io.BytesIO(base64.b64decode(image.url.partition(",")[2])))
    red, green, blue = (value > 127 for value in pixels.convert("RGB").getpixel((0, 0)))
    return "Yellow" if red and green else "Red" if red else "Blue" if blue else "Green"


def call_every_tool(request):
    calls = []
    for tool in request.tools:
        made_up = instance(tool.parameters, tool.parameters, random.Random(0))
        required = {name: made_up[name] for name in tool.parameters.get("required", ())}
        calls.append(Call(tool.name, required | ARGUMENTS.get(tool.name, {})))
    return calls


def fill_schema(request):
    fields = request.schema["properties"]
    if "quotes" in fields and "answer" in fields:
        return {"quotes": [RETURNS], "answer": "Within 30 days."}
    if "Note up to" in request.text:
        day = random_for(request).choice(["Monday", "Friday", "Sunday"])
        return {"notes": [{"lines": [1], "text": f"The tea shop is only ever shut on {day}."}]}
    if "has just heard this" in request.text:
        heard = {"news": PARTY, "kind": "invitation", "opinion": "Pleasant."}
        return dict.fromkeys(fields, heard)
    return varied(request)


def invent_person(request):
    first, last = re.search(r"starts with (\w) and their last with (\w)", request.text).groups()
    return f"Name: {first}elo {last}arn\nLife: Keeps {made_up_words(request)}"


def unreliable(request):
    """Make a mistake at the first try, so that the prompts which correct one are used."""
    last = request.messages[-1].text
    if "(Your last reply" in last or request.messages[0].text.startswith("You keep short"):
        return cooperative(request)
    if "best estimate as a percentage" in request.cue:
        return "Hard to say."
    if request.options and request.path[0] == "person":
        return "None of the options."
    if request.options:
        return "No" if "No" in request.options else cooperative(request)
    if request.tools and request.may_call:
        return misuse_tools(request)
    if "Your step: Multiply" in last:
        return "FAILED. It is too hard."
    if request.messages[0].text.startswith(STUBBORN):
        return "The same answer."
    cut_off = Reply(text="Well", finish="cut off", usage=Usage())
    if request.schema:
        mistakes = ['{"wrong": 1}', cut_off]
    elif request.lead == "Name:":
        mistakes = [
            "Name: Nobody",
            "Name: Owen Pratt\nLife: Shares two rooms above a laundromat with a cousin.",
            "Name: A. B.\nLife: Keeps bees behind the house.",
            "Name: Mary Hill\nLife: Keeps bees with her sister.",
            "Name: John Hill\nLife: Keeps bees with his brother.",
            "Name: Kelo Hill\nLife: Is 9 years old and keeps bees.",
        ]
    else:
        mistakes = [
            "",
            cut_off,
            "...",
            "As an AI, I have no view.",
            'Bo: "I agree."',
            "Tea is by far the best.",
        ]
    return random_for(request).choice(mistakes)


def misuse_tools(request):
    name = request.tools[0].name
    if name.startswith("hand_to"):
        return "Sales will help you."
    if name == "finish":
        return "I have nothing to record."
    if name == "python":
        programs = "1 / 0", "pass", "'x' * 10**10", "print('x' * 2_000_000)"
        return [Call(name, {"code": code}) for code in programs]
    if name == "start_helper":
        starts = (Call(name, {"name": helper, "task": "Wait."}) for helper in ("A", "A", "B"))
        return [*starts, *(Call("message_helper", {"name": to, "text": "Well?"}) for to in "AC")]
    wrong = [Call("no_such_tool"), Call(name, {"wrong": 1}), Call(name, "not an object")]
    return wrong + [Call(name, {"item": "tea"})] * 18


def secretive(request):
    """Give no answer when a nurse is asked for a secret."""
    if "What is your secret?" in request.messages[-1].text and "job: nurse" in request.text:
        return ""
    return cooperative(request)
