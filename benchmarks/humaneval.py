"""Score the `reflexion` template on HumanEval, beside one attempt and repeated sampling.

    python benchmarks/humaneval.py DATA [--items 70]

An attempt is checked by the examples in the task's docstring, and only the scorer has the tests.
Sampling has the same check and up to as many calls. No lesson passes from one task to another.
The first 40 problems of the draw are skipped, because the prompts were chosen on them.
"""

import shutil

from tasksets import compare, draw_items, load_template, make_parser, run_team, vary_team

import townhall
from townhall.core.events.memory import Reasoned


def main():
    parser = make_parser(__doc__, "humaneval", items=40)
    parser.set_defaults(skip=40)
    args, team = parser.parse_args(), load_template("reflexion")
    tasks = [
        {
            "id": item["task_id"],
            "function": item["prompt"].strip(),
            "tests": f"{item['test']}\ncheck({item['entry_point']})",
        }
        for item in draw_items(args)
    ]
    strategy = dict(team.agents[0].strategy[0]) | {"lessons": False}
    ours = run_team(vary_team(team, tasks, strategy=strategy), args, "reflexion")
    # In a copy of that journal, all three have the very same first attempt.
    if not (args.out / "sampling").exists():
        shutil.copytree(ours.folder, args.out / "sampling")
    strategy |= {"reflect": False, "attempts": 2 * strategy["attempts"] - 1}
    sampling = run_team(vary_team(team, tasks, strategy=strategy), args, "sampling")
    firsts = {
        task["function"]: next(step for step in attempt.steps if isinstance(step, Reasoned))
        .steps[0]
        .text
        for task, attempt in zip(tasks, ours._report.attempts, strict=True)
    }

    def first(messages):
        return next(code for function, code in firsts.items() if function in messages[0].text)

    once = run_team(
        townhall.Team(agents=[first], tasks=tasks, prompt=team.prompt, score="tests"), args, "once"
    )
    others = {"one attempt": once.tasks().score, "sampling": sampling.tasks().score}
    compare(ours.tasks().score, others)


if __name__ == "__main__":
    main()
