"""How much `learn tools` adds on arithmetic word problems, with the same calculator.

    python benchmarks/learn_tools.py DATA [--items 200] [--held 150] [--model local:mini] [--full]

DATA is the folder `data/mawps-asdiv-a_svamp` of github.com/arkilpatel/SVAMP (Patel, Bhattamishra
and Goyal, 2021). The model learns from problems of MAWPS and ASDiv-A, in `train.csv`, and is
measured on others of them. With --full it then gets SVAMP's, in `dev.csv`, which were written to
trip up solvers that go by key words. Only the final answers are used, never the equations.
"""

import csv
import random
import re

from tasksets import compare, make_parser, run_team

import townhall


def problems(file):
    """Return one problem of each wording, with its numbers put back, in a random order."""
    with file.open(encoding="utf-8") as stream:
        rows = {
            " ".join(record["Question"].lower().split()): record
            for record in csv.DictReader(stream)
        }
    tasks = []
    for row in random.Random(0).sample(list(rows.values()), len(rows)):
        text = re.sub(r" (?=[,.?!]|'s)|(?<=\$) ", "", row["Question"])
        for index, number in enumerate(row["Numbers"].split()):
            text = text.replace(f"number{index}", f"{float(number):.10g}")
        tasks.append({"question": text, "answer": f"{float(row['Answer']):.10g}"})
    return tasks


def team(tasks):
    solver = townhall.Assistant(
        name="Solver",
        role="Solve the problem with the calculator. Then say the number.",
        tools=["calculator"],
        temperature=0,
        max_tokens=80,
        max_steps=2,
    )
    return townhall.Team(title="Word problems", agents=[solver], tasks=tasks, score="numeric")


def main():
    parser = make_parser(__doc__, "learn-tools", items=200)
    parser.set_defaults(model="local:mini")
    parser.add_argument("--held", type=int, default=150, help="how many to measure on")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--full", action="store_true", help="measure on SVAMP too")
    args = parser.parse_args()
    tasks = problems(args.data / "train.csv")[args.skip :][: args.held + args.items]
    held = [str(number) for number in range(1, args.held + 1)]
    out = args.out / "model"
    options = {"model": args.model, "out": out, "rounds": args.rounds}
    print(townhall.learn("tools", team(tasks), hold_out=held, **options))
    if not args.full:
        return
    svamp = team(problems(args.data / "dev.csv")[args.skip :][: args.held])
    before = run_team(svamp, args, "svamp-untuned").tasks().score
    args.model = str(out)
    compare(run_team(svamp, args, "svamp-tuned").tasks().score, {"untuned": before})


if __name__ == "__main__":
    main()
