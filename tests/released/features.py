"""Store a run of each feature: `python -m tests.released.features tests/released/features-N`.

The folder holds the studies and their files. Run this with the release whose runs are to be kept,
and never change them afterwards. It makes only the runs that the folder lacks.
"""

import asyncio
import contextlib
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import townhall
from tests.released import scripts
from tests.support import StandIn, serving

ALLOW = ("code", "run:python3")
SMALL_WINDOWS = {"discussion-unreliable": 700}
STOPPED, EDITED, CARRIED = "survey-stopped", "survey-edited", "survey-carried"
PAUSED_FOR_APPROVAL, PAUSED_FOR_CHAT = "team-approval", "team-chat"
LAST = ("backtest-ways", CARRIED, "survey-verdict")
"""One reads an earlier run. The backtest leaves a verdict, which only one survey should follow."""
IN_PYTHON = "team-program"
INTERVIEW, SCENE = "interview", "scene"
FORKS = {
    "fork-said": ("team-memory", 3, {"say": "Tea is free today."}),
    "fork-question": ("survey-edited", "why", {"interventions": {"announce": "Tea is free."}}),
    "fork-object": ("town-small", "09:00", {"interventions": {"objects": {"oven": "cold"}}}),
    "fork-without": ("feed-ranked", "round 3", {"without": 2}),
    "fork-seed": ("discussion-policy", 3, {"seed": 7}),
    "fork-of-fork": ("fork-seed", 3, {"interventions": {"to": "Bo", "whisper": "Be brief."}}),
    "fork-model": ("experiment-price", 3, {}),
}
"""The parent, the moment and the change of each."""


def study_names(folder):
    """List the studies in the order to run them."""
    names = [*sorted(file.stem for file in folder.glob("*.yaml")), IN_PYTHON]
    return sorted(names, key=lambda name: name in LAST)


def load(name):
    if name == IN_PYTHON:
        return runpy.run_path("program.py")["study"]
    return townhall.load_study(f"{name}.yaml", allow=ALLOW)


def scripted_model(name):
    script = scripts.cooperative
    if name.endswith("-unreliable"):
        script = scripts.unreliable
    elif name.endswith("-missing"):
        script = scripts.secretive
    model_name = "another" if name == "fork-model" else "scripted"
    return townhall.ScriptedModel(script, name=model_name, window=SMALL_WINDOWS.get(name))


@contextlib.contextmanager
def model_options(name):
    """Yield the options that give a run its model, and the list that receives its requests."""
    if name.endswith("-served"):
        server = StandIn()
        with serving(server.app()) as address:
            yield {"model": "m", "base_url": f"{address}/v1", "quiet": True}, server.bodies
    else:
        model = scripted_model(name)
        yield {"model": model, "quiet": True}, model.requests


def run(name, study=None, **options):
    """Make or continue the run of this name. Return its results and the model's requests."""
    with model_options(name) as (model, requests):
        options = {"out": name, **model, **options}
        if name in FORKS:
            parent, moment, change = FORKS[name]
            return townhall.fork(parent, moment, allow=ALLOW, **change, **options), requests
        if name == INTERVIEW:
            townhall.interview("town-talk", "Bo", ["Any news?", "Why?"], at="12:00", **options)
            return townhall.Results(name), requests
        if name == SCENE:
            asyncio.run(direct_scene(options))
            return townhall.Results(name), requests
        return townhall.run(study or load(name), **options), requests


async def direct_scene(options):
    """Use actors and a conversation from a program, with no study."""
    ana = townhall.Actor(townhall.Person(name="Ana", job="nurse"), memory=True)
    ben = townhall.Actor(townhall.Person(name="Ben", job="chef"))
    async with townhall.convene("Lunch", **options) as scope:
        room = townhall.Conversation(scope, [ana, ben], goal="Agree where to have lunch")
        room.broadcast("The canteen is closed today.")
        await ana.think(scope / "alone", "What does Ana feel like eating?")
        await room.turn(ana, to="Ben")
        await room.step()
        await ben.choose(scope / "vote", "Where to?", ["Pizza", "Noodles"])


def make(name):
    if name == STOPPED:
        run(name, max_calls=5, concurrency=1)
        return
    if name == EDITED:
        study = load(name)
        run(name, townhall.Survey(people=study.people, questions=study.questions[:1]))
    results, _ = run(name)
    if name == PAUSED_FOR_CHAT:
        results.answer("Something shorter, please.")
        run(name)


def tidy(folder):
    """Remove the lock, the progress file, git's folders, and all reports but one, for size."""
    for path in folder.glob(".*"):
        path.unlink()
    for repository in list(folder.rglob(".git")):
        shutil.rmtree(repository)
    if folder.name != EDITED:
        (folder / "report.html").unlink()


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1]), tempfile.TemporaryDirectory() as cache:
        os.environ["TOWNHALL_CACHE"] = cache
        for name in (*study_names(Path()), *FORKS, INTERVIEW, SCENE):
            if not Path(name).exists():
                make(name)
                tidy(Path(name))
        Path("refunds.log").unlink(missing_ok=True)
