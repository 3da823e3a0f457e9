"""Measure the CPU time of a team with `memory: true`, as the number of its tasks grows.

    python benchmarks/team_memory.py [--tasks 30 300 1200]

A scripted model answers at once, and notes four new facts after every task. So the time is
Townhall's own. It includes writing the report.
"""

import argparse
import random
import tempfile
import time

import townhall


def sentence(rng):
    return " ".join(f"word{rng.randrange(5000)}" for _ in range(10)) + "."


def script(request):
    rng = random.Random(request.text)
    if request.options:
        return "No"
    if not request.schema:
        return sentence(rng)
    is_insight = "general conclusions" in request.text
    lines, number = ([1, 2], 1) if is_insight else ([1], 4)
    return {"notes": [{"lines": lines, "text": sentence(rng)} for _ in range(number)]}


def cpu_seconds(number):
    tasks = [sentence(random.Random(seed)) for seed in range(number)]
    team = townhall.Team(agents=[townhall.Assistant(memory=True)], tasks=tasks)
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        results = townhall.run(team, model=townhall.ScriptedModel(script), out=folder, quiet=True)
        seconds = time.process_time() - start
    if not results.complete:
        raise SystemExit("The run did not reach its end.")
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, nargs="+", default=[30, 300, 1200])
    sizes = parser.parse_args().tasks
    cpu_seconds(2)  # Imports what a run needs.
    for size in sizes:
        seconds = cpu_seconds(size)
        print(f"{size:,} tasks: {seconds:.1f} CPU seconds, {1000 * seconds / size:.0f} ms a task")
