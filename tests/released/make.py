"""Store a little of all that users store: `python -m tests.released.make tests/released/format-N`.

Run it once for a new format, and never change the folder afterwards. The model is scripted.
"""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

import townhall
from tests.support import varied

PEOPLE = {"file": "people.csv", "sample": 2}
TEA = {"id": "tea", "text": "Which tea?", "options": ["Green", "Black"]}
NEWS = {"id": "fair", "text": "There is a fair today."}
STUDIES = {
    "survey": {"people": "people.csv", "observed": "real.csv", "questions": [TEA, "Why?"]},
    "experiment": {"people": PEOPLE, "stimuli": ["Tea for two.", "Tea for you."], "reasons": 1},
    "discussion": {"people": PEOPLE, "topic": "Tea?", "rounds": 2, "poll": [TEA], "memory": True},
    "extraction": {"transcript": "discussion", "claims": ["Someone likes tea."]},
    "dataset": {"people": PEOPLE, "task": "A review.", "records": 2, "fields": {"text": "Words"}},
    "team": {
        "agents": ["critic", {"name": "Adder", "tools": "calculator", "strategy": "critique"}],
        "tasks": [{"question": "What is 6 times 7?", "answer": 42}],
        "score": "numeric",
        "max_turns": 2,
    },
    "town": {"people": PEOPLE, "start": "09:00", "end": "11:00", "news": [NEWS], "memory": False},
    "feed": {"people": PEOPLE | {"sample": 3}, "news": [NEWS], "rounds": 2, "poll": [TEA]},
    "usability": {"people": PEOPLE, "bot": "critic", "tasks": ["Say hello."], "max_steps": 1},
    "backtest": {
        "people": PEOPLE,
        "observed": "real.csv",
        "questions": [TEA | {"id": it} for it in ("tea", "again", "still")],
        "asking": "probabilities",
    },
    "character": {"people": PEOPLE},
}


def model():
    return townhall.ScriptedModel(varied)


async def chat(options):
    async with townhall.convene(**options) as scope:
        await townhall.Conversation(scope, [townhall.Actor(townhall.Person(name="Ana"))]).step()


def run(name, **options):
    """Make or continue the run of this name."""
    options = {"out": name, "quiet": True, **options}
    if name == "fork":
        news = {"announce": "Tea is free."}
        return townhall.fork("discussion", "round 2", interventions=news, **options)
    if name == "learning":
        options.pop("model")  # It only exports examples, which code makes up.
        return townhall.learn("distill", export=True, steps=1, **options)
    if name == "conversation":
        asyncio.run(chat(options))
        return townhall.Results(options["out"])
    return townhall.run(townhall.load_study(f"{name}.yaml"), **options)


def make():
    wanted = {"population": "us-adults", "sample": 20, "columns": ["age", "sex"]}
    for name in ("people.csv", "people.jsonl"):
        (drawn := townhall.draw(wanted)).save(name)
    teas = ("Green", "Black", "Black")
    rows = (f"{it.id},{teas[at % 3]},{teas[at % 2]},Black" for at, it in enumerate(drawn.people))
    Path("real.csv").write_text("\n".join(["id,tea,again,still", *rows]), "utf-8")
    townhall.Assistant(name="Critic", role="Find one fault.").save("critic.yaml")
    for kind, settings in STUDIES.items():
        Path(f"{kind}.yaml").write_text(json.dumps({"kind": kind, **settings}), "utf-8")
    for name in (*STUDIES, "fork", "learning", "conversation"):
        run(name, model=model())
    for it in (*Path().glob("*/report.html"), *Path().glob("*/.*")):
        it.unlink()


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    with contextlib.chdir(folder):
        make()
