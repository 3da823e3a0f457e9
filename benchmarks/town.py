"""The `town` and `village` templates on a real model.

    python -m benchmarks.town day [--days 2]      news, turnout and calls, for the whole town
    python -m benchmarks.town ablations [--seeds 6]   the village without reflection, or memory

Both continue where they were stopped.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import townhall
from townhall.core.events.common import Called
from townhall.core.events.memory import Remembered
from townhall.engine.templates import write_template
from townhall.journal import read_revision
from townhall.memory.settings import MemorySettings
from townhall.reporting.effects import estimate_effects
from townhall.studies.town.events import Met
from townhall.studies.town.report import TownReport

WITHOUT = {"reflection": MemorySettings(reflect_every=0), "memory": None}


def template(name):
    return townhall.load_study(write_template(name, Path(tempfile.mkdtemp())))


def calls_by_resident(revision, names):
    """Count each resident's calls. A call belongs to the last resident that its path names."""
    owners = (
        next((part for part in reversed(call.path) if part in names), "")
        for call in revision.all(Called)
    )
    return Counter(filter(None, owners))


def day(options):
    study = template("town").model_copy(update={"days": options.days})
    results = townhall.run(study, model=options.model, out=options.out / "town")
    print(results)
    report = TownReport(revision := read_revision(results.folder))
    for trail in report.trails:
        print(
            f"{trail.news.id}: {trail.reached} heard, {trail.know} knew when asked, "
            f"{len(trail.forgot)} forgot, "
            f"{len(trail.invented)} of {len(trail.quizzed)} answers invented, "
            f"{len(trail.baseless)} baseless lines"
        )
    most = max(calls_by_resident(revision, set(report.names)).values())
    print(f"calls a resident and day: {report.calls_each:.1f}, at most {most / options.days:.0f}")
    print(f"meetings: {Counter(meeting.talked for meeting in revision.all(Met))}")


def ablations(options):
    village, pairs = template("village"), {name: [] for name in WITHOUT}
    for seed in range(1, options.seeds + 1):
        measures = {}
        for name, memory in {"nothing": village.memory, **WITHOUT}.items():
            # One folder, so that what the three have in common is paid for once.
            study, out = (
                village.model_copy(update={"memory": memory}),
                options.out / f"village-{seed}",
            )
            townhall.run(study, model=options.model, out=out, seed=seed, quiet=True)
            report = TownReport(revision := read_revision(out))
            insights = sum(memory.kind == "insight" for memory in revision.all(Remembered))
            measures[name] = report.measures() | {"insights": insights, "calls": report.calls_each}
            print(f"seed {seed}, without {name}: {measures[name]}")
        for name in WITHOUT:
            pairs[name].append((measures["nothing"], measures[name]))
    for name, paired in pairs.items():
        print(f"\nWith {name}, without it, the difference and its interval:")
        for effect in estimate_effects(paired):
            print(f"  {effect.measure}: {', '.join(effect.figures())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["day", "ablations"])
    parser.add_argument("--model", default="local")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    {"day": day, "ablations": ablations}[options.part](options)


if __name__ == "__main__":
    main()
