"""How often 95% intervals cover the truth. No model is called.

    python -m benchmarks.coverage [designs|predictors|numbers] [--pilots N]

`designs` runs whole surveys through `townhall.run`, for every combination of weight, sample,
quotas, rake, where and only_if. The other two call the estimators alone. `predictors` draws
pilots of 100 in a panel of 2,000, and compares with `ppi-python` if that is installed. `numbers`
is for the mean of a skewed amount.
"""

import argparse
import importlib.util
import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import townhall
from townhall.analysis.ppi import (
    Sample,
    correct_with_predictions,
    odds_of_draw_by_weight,
    real_only,
)
from townhall.analysis.shares import Z
from townhall.reporting import outputs

PILOT, PANEL, EVERYONE = 100, 2000, 400_000
LEVELS = np.log([0.45, 0.33, 0.13, 0.04, 0.012])


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def population(rng, weighted):
    """Return answers, three predictors, and weights that are related to the answers."""
    taste = rng.normal(size=(EVERYONE, len(LEVELS)))
    chances = softmax(LEVELS + 1.5 * taste)
    drawn = (rng.random((EVERYONE, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    predictors = {
        "good": softmax(LEVELS + 1.5 * taste + [-0.5, 0.5, 0, 0.5, 0]),
        "useless": softmax(2 * rng.normal(size=taste.shape)),
        # Confident, wrong on average, and wrong in the opposite direction for the heavy people.
        "adversarial": softmax(-LEVELS - 3 * taste * np.where(taste[:, :1] > 1, -1, 1)),
    }
    weights = np.exp(0.35 * taste[:, 0] + 0.5 * rng.normal(size=EVERYONE))
    return np.eye(len(LEVELS))[drawn], predictors, weights if weighted else np.ones(EVERYONE)


def pilots(rng, answers, predicted, weights, by_weight, number):
    chances = weights.cumsum() / weights.sum()
    for _ in range(number):
        pilot, rest = np.split(rng.integers(EVERYONE, size=PANEL), [PILOT])
        if by_weight:
            pilot = np.searchsorted(chances, rng.random(PILOT))
        even = odds_of_draw_by_weight(weights[pilot], weights[:20_000]) > 0
        real = Sample.of(answers[pilot], np.ones(PILOT) if even else weights[pilot])
        yield real, predicted[pilot], Sample.of(predicted[rest], weights[rest])


def measure(draws, truth):
    bounds = np.array(
        [
            [
                [(e.low, e.high) for e in way.shares()]
                for way in (correct_with_predictions(*d), real_only(d[0]))
            ]
            for d in draws
        ]
    )
    covered = ((bounds[..., 0] <= truth) & (truth <= bounds[..., 1])).mean(axis=0)
    widths = (bounds[..., 1] - bounds[..., 0]).mean(axis=0)
    return covered, widths[0] / widths[1]


def against_ppi(draws):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    fixed, tuned = [], []
    for real, predicted, others in draws:
        data = real.values[:, 0], predicted[:, 0], others.values[:, 0]
        weights = {"w": real.weights, "w_unlabeled": others.weights}
        even = np.ptp(others.weights) == 0
        for multiple in (1.0, 0.5):
            ours = correct_with_predictions(real, predicted, others, multiple)
            point = ppi_mean_pointestimate(*data, lam=multiple, **weights)
            fixed.append(abs(ours.mean[0] - point[0]))
            if even:  # With weights, its variance treats their sum as known and ours does not.
                _, high = ppi_mean_ci(*data, lam=multiple, alpha=0.05)
                fixed.append(abs(ours.mean[0] + Z * ours.variance[0] ** 0.5 - high[0]))
        ours = correct_with_predictions(real, predicted, others)
        tuned.append(abs(ours.mean[0] - ppi_mean_pointestimate(*data, **weights)[0]))
    return f"{max(fixed):.1e} at most with a fixed multiple, {np.mean(tuned):.4f} if each tunes it"


def measure_predictors(rng, number):
    np.set_printoptions(precision=3, floatmode="fixed")
    designs = {"no weights": (False, False), "weights": (True, False), "by weight": (True, True)}
    for design, (weighted, by_weight) in designs.items():
        answers, predictors, weights = population(rng, weighted)
        truth = weights @ answers / weights.sum()
        print(f"\n{design}: true shares {truth}")
        for name, predicted in predictors.items():
            draws = list(pilots(rng, answers, predicted, weights, by_weight, number))
            (ours, alone), ratio = measure(draws, truth)
            print(f"  {name:12} covers {ours}, real alone {alone}, width ratio {ratio}")
            if name == "good" and importlib.util.find_spec("ppi_py"):
                print(f"{'':14} from ppi-python: {against_ppi(itertools.islice(draws, 100))}")


CUSTOMERS, SAMPLE, SURVEY_PILOT = 600, 100, 50
OPTIONS = ["A", "B", "C", "D", "E"]
EFFECTS = np.array(
    [
        [2.5, 0.0, -1.0, 0.0, 0.0],  # Of being a Gold customer, on each option's log odds.
        [0.0, 1.5, 0.0, -1.0, 0.0],  # Young.
        [0.0, 0.0, 1.0, 0.0, -1.0],  # In the north.
        [0.8, 0.0, 0.0, 0.0, -0.8],  # The log of the weight, which the model is not told.
    ]
)
SKILLS = {"good": 1.0, "useless": 0.0, "adversarial": -1.0}
"""What the scripted model multiplies the true effects by. Each has two questions."""
GOLD_QUOTA, GOLD_TARGET, YOUNG_TARGET = 0.5, 0.2, 0.55


@dataclass(frozen=True)
class SurveyDesign:
    weight: str
    draw: str
    rake: bool
    where: bool

    def settings(self, file):
        people = {"file": file, "columns": ["tier", "age", "region"]}
        if self.weight != "none":
            people["weight"] = "weight"
        if self.draw != "everyone":
            people["sample"] = SAMPLE
        if self.draw == "sample, quotas":
            people["quotas"] = {"tier": {"Gold": f"{GOLD_QUOTA:.0%}"}}
        if self.rake:
            people["rake"] = {
                "tier": {"Gold": f"{GOLD_TARGET:.0%}"},
                "age": {"Young": f"{YOUNG_TARGET:.0%}"},
            }
        if self.where:
            people["where"] = {"region": "North"}
        return people

    def true_weights(self, gold, young, north, weights):
        """Weight the whole table as the settings say, without any of Townhall's code."""
        eligible = north if self.where else np.ones(CUSTOMERS, bool)
        weights = eligible * (1.0 if self.weight == "none" else weights)
        if self.draw == "sample, quotas":
            share = gold[eligible].mean()
            weights *= np.where(gold, GOLD_QUOTA / share, (1 - GOLD_QUOTA) / (1 - share))
        for _ in range(50 if self.rake else 0):
            for members, target in ((gold, GOLD_TARGET), (young, YOUNG_TARGET)):
                share = weights[members].sum() / weights.sum()
                weights *= np.where(members, target / share, (1 - target) / (1 - share))
        return weights


def scripted_reply(request):
    """Know the traits' effects more or less well, and be far too fond of the last option."""
    traits = np.array([word in request.text for word in ("Gold", "Young", "North")])
    skill = next(skill for name, skill in SKILLS.items() if f"({name})" in request.text)
    return dict(zip(OPTIONS, np.exp(skill * traits @ EFFECTS[:3] + [0, 0, 0, 0, 1]), strict=True))


def survey_questions():
    """Three for everyone, and three for those who gave one of the first three answers to one."""
    plain = [{"id": name, "text": f"Which ({name})?", "options": OPTIONS} for name in SKILLS]
    gate = {"good": OPTIONS[:3]}
    return plain + [
        {"id": f"{name}_if", "text": f"Then ({name})?", "options": OPTIONS, "only_if": gate}
        for name in SKILLS
    ]


def write_table(file, header, rows):
    file.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]), "utf-8")


def survey_trials(rng, design, folder, number):
    """For each pilot, yield whether each interval covers the truth, and its estimate's error."""
    gold, young, north = rng.random((3, CUSTOMERS)) < np.array([[0.2], [0.35], [0.7]])
    weights = np.exp(0.5 * rng.normal(size=CUSTOMERS) + 0.3 * young).round(3)
    labels = [(gold, "Gold", "Basic"), (young, "Young", "Old"), (north, "North", "South")]
    columns = [range(CUSTOMERS), *(np.where(*label) for label in labels), weights]
    header = ["id", "tier", "age", "region", "weight"]
    write_table(folder / "people.csv", header, zip(*columns, strict=True))
    chances = softmax(np.column_stack([gold, young, north, np.log(weights)]) @ EFFECTS)
    target = design.true_weights(gold, young, north, weights)
    odds = (target > 0) * (weights if design.weight == "pilot by weight" else 1.0)
    questions = survey_questions()
    ids = [question["id"] for question in questions]
    for trial in range(number):
        luck = rng.random((len(ids), CUSTOMERS, 1))
        picks = (luck > chances.cumsum(axis=1)[:, :-1]).sum(axis=2)
        asked = np.ones(picks.shape, bool)
        asked[len(SKILLS) :] = picks[0] < 3
        cells = np.where(asked, np.array(OPTIONS)[picks], "")
        pilot = rng.choice(CUSTOMERS, SURVEY_PILOT, replace=False, p=odds / odds.sum())
        write_table(folder / "pilot.csv", ["id", *ids], ([row, *cells[:, row]] for row in pilot))
        study = townhall.Survey(
            people=design.settings(folder / "people.csv"),
            observed=folder / "pilot.csv",
            questions=questions,
            by=["tier"],
        )
        # With no sample, another seed would only pay again for the same people.
        seed = 0 if design.draw == "everyone" else trial
        model, out = townhall.ScriptedModel(scripted_reply), folder / f"run-{seed}"
        summary = townhall.run(study, model=model, out=out, seed=seed, quiet=True).summary
        figures = np.array(
            [
                [[summary["questions"][id_]["options"][o][key] for o in OPTIONS] for id_ in ids]
                for key in ("share", "low", "high")
            ]
        )
        counted = asked * target
        truth = (counted[..., None] * np.eye(len(OPTIONS))[picks]).sum(axis=1)
        truth /= counted.sum(axis=1, keepdims=True)
        yield (figures[1] <= truth) & (truth <= figures[2]), figures[0] - truth


def with_margin(covered):
    """Format coverage with a 95% Monte Carlo margin. One pilot's intervals are one cluster."""
    by_pilot = covered.reshape(len(covered), -1).mean(axis=1)
    margin = Z * by_pilot.std(ddof=1) / len(by_pilot) ** 0.5
    return f"{100 * by_pilot.mean():.1f} ± {100 * margin:.1f}"


def measure_designs(rng, number):
    outputs.to_svg = lambda chart: ""  # Drawing the charts would take most of the time.
    print("| `weight` | Drawn | `rake` | Plain | `only_if` | `where` | Both | Error |")
    print("|---" * 8 + "|")
    everything = []
    for weight, draw, rake in itertools.product(
        ("none", "pilot even", "pilot by weight"),
        ("everyone", "sample", "sample, quotas"),
        (False, True),
    ):
        cells, errors = [], []
        for where in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                design = SurveyDesign(weight, draw, rake, where)
                trials = survey_trials(rng, design, Path(folder), number)
                covered, error = map(np.array, zip(*trials, strict=True))
            cells += map(with_margin, np.split(covered, 2, axis=1))
            errors.append(error[..., 0])
            everything.append(covered)
        row = [weight, draw, "yes" if rake else "no", *cells, f"{100 * np.mean(errors):+.1f}"]
        print(f"| {' | '.join(row)} |", flush=True)
    print(f"\nAll together: {with_margin(np.concatenate(everything))}")


def measure_numbers(rng, number):
    amounts = {
        "Normal": (lambda size: rng.normal(size=size), 0.0),
        "Exponential": (lambda size: rng.exponential(size=size), 1.0),
        "Log-normal, σ = 1": (lambda size: rng.lognormal(0, 1, size), np.exp(0.5)),
        "The same for a fifth, else 0": (
            lambda size: (rng.random(size) < 0.2) * rng.lognormal(0, 1, size),
            0.2 * np.exp(0.5),
        ),
        "Log-normal, σ = 1.5": (lambda size: rng.lognormal(0, 1.5, size), np.exp(1.125)),
        "Log-normal, σ = 2": (lambda size: rng.lognormal(0, 2, size), np.exp(2)),
    }
    sizes = 10, 30, 50, 100
    print(f"| Amounts | {' | '.join(map(str, sizes))} |\n" + "|---" * (len(sizes) + 1) + "|")
    for name, (draw, truth) in amounts.items():
        cells = []
        for size in sizes:
            samples = (Sample.of(draw((size, 1)), np.ones(size)) for _ in range(number))
            ranges = [real_only(sample).skewed_mean() for sample in samples]
            cells.append(with_margin(np.array([each.low <= truth <= each.high for each in ranges])))
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parts = {
        "designs": (measure_designs, 36),
        "predictors": (measure_predictors, 1000),
        "numbers": (measure_numbers, 2000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="designs")
    parser.add_argument("--pilots", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    measure_part, usual = parts[args.part]
    measure_part(np.random.default_rng(args.seed), args.pilots or usual)


if __name__ == "__main__":
    main()
