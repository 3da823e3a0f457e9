"""How much `learn survey` on some topics of the GSS helps on others, and on another survey.

    python benchmarks/learn_survey.py DATA [--model local:mini] [--steps N] [--sample 12]

DATA holds the folders `gss2024` and `flying_etiquette`. Three of the nine topics are held out, at
random. Last, the tuned model's probabilities in the runtime are compared with the trainer's.
"""

import asyncio
import json
import random
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from surveys import Subgroups, interval
from tasksets import make_parser

import townhall
from townhall.analysis.scoring import distance
from townhall.api.backtesting import build_backtest
from townhall.journal import read_revision
from townhall.learning.examples import format_example
from townhall.learning.recipes.survey import SurveyRecipe
from townhall.learning.trainer import Trainer
from townhall.models.embedded.store import fetch_checkpoint
from townhall.models.resolve import resolve
from townhall.studies.backtest.report import UNIFORM, Summary


def backtest(args, name):
    ways = {"asking": ["probabilities", "softened"]}
    return build_backtest(
        args.data / name, None, (), {"sample": args.sample}, ways, (), character=False
    )


def show(name, untuned, tuned):
    """The untuned model gets the softening that is best on these very questions."""
    best = min(untuned.ways, key=lambda way: untuned.by_way[way].distance)
    raw = next(way for way in tuned.ways if way.name == "probabilities")
    ours = tuned.scores[raw]
    print(f"{name}: {len(ours)} questions, {tuned.gaps} real gaps\n  tuned: {_figures(ours)}")
    rivals = {f"untuned, softened by {best.softening}": untuned.scores[best]}
    for rival, theirs in (rivals | {"uniform": tuned.contenders[UNIFORM]}).items():
        leads = [other.distance - score.distance for score, other in zip(ours, theirs, strict=True)]
        below = np.mean(leads) / Summary.of(theirs).distance
        print(f"  {rival}: {_figures(theirs)}\n    tuned is {below:.0%} below: {interval(leads)}")


def _figures(scores):
    return {name: value and round(value, 3) for name, value in asdict(Summary.of(scores)).items()}


async def fidelity(args, folder):
    """Compare the runtime's probabilities with the trainer's, for the tuned and untuned model.

    For the untuned one, all of the difference comes from quantisation.
    """
    recipe = SurveyRecipe(study=backtest(args, "flying_etiquette"), seed=0, steps=3)
    examples = [
        example for lesson in (await recipe.material(None, 1)).lessons for example in lesson
    ]
    by_model = {}
    for name, adapter in (args.model, None), (str(folder), folder / "adapter"):
        trainer = Trainer(fetch_checkpoint(args.model), adapter)
        by_model[name] = exact = list(
            trainer.probabilities([format_example(example) for example in examples])
        )
        model = resolve(name)
        ran = [await model.choose(replace(example.request, max_tokens=1)) for example in examples]
        await model.close()
        in_runtime = [choice.probabilities for choice in ran]
        print(f"{name}, runtime against trainer: {_apart(exact, in_runtime)}")
    print(f"tuned against untuned, in the trainer: {_apart(*by_model.values())}")


def _apart(first, second):
    gaps = [distance(np.array(a), np.array(b)) for a, b in zip(first, second, strict=True)]
    return f"distance {np.mean(gaps):.4f}, at most {max(gaps):.4f}, on {len(gaps)} prompts"


def main():
    parser = make_parser(__doc__, "learn-survey", data=False)
    parser.set_defaults(model="local:mini")
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--sample", type=int, default=12, help="people to simulate")
    args = parser.parse_args()
    questions = json.loads((args.data / "gss2024" / "questions.json").read_bytes())
    topics, out = sorted({question["topic"] for question in questions}), args.out / "model"
    random.Random(0).shuffle(topics)
    options = {"model": args.model, "out": out, "steps": args.steps, "hold_out": topics[:3]}
    results = townhall.learn("survey", backtest(args, "gss2024"), **options)
    print(results)
    backtests = results._report.backtests.values()
    show("gss2024", *(Subgroups(report.revision) for report in backtests))

    flying, folders = backtest(args, "flying_etiquette"), [args.out / "untuned", args.out / "tuned"]
    for model, folder in zip((args.model, str(out)), folders, strict=True):
        townhall.run(flying, model=model, out=folder)
    show("flying_etiquette", *(Subgroups(read_revision(folder)) for folder in folders))
    asyncio.run(fidelity(args, out))


if __name__ == "__main__":
    main()
