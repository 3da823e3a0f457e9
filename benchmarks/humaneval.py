"""Score the `reflexion` template on HumanEval, beside one attempt and repeated sampling.

    python benchmarks/humaneval.py DATA [--items 70]

An attempt is checked by the examples in the task's docstring, and only the scorer has the tests.
Sampling has the same check and up to as many calls. No lesson passes from one task to another.
The first 40 problems of the draw are skipped, because the prompts were chosen on them.
"""

import shutil

from tasksets import compare, drawn, parser_for, played, template, varied

import townhall


def main():
    parser = parser_for(__doc__, "humaneval", items=40)
    parser.set_defaults(skip=40)
    args, team = parser.parse_args(), template("reflexion")
    tasks = [
        {
            "id": it["task_id"],
            "function": it["prompt"].strip(),
            "tests": f"{it['test']}\ncheck({it['entry_point']})",
        }
        for it in drawn(args)
    ]
    way = dict(team.agents[0].strategy[0]) | {"lessons": False}
    ours = played(varied(team, tasks, strategy=way), args, "reflexion")
    # In a copy of that journal, all three have the very same first attempt.
    if not (args.out / "sampling").exists():
        shutil.copytree(ours.folder, args.out / "sampling")
    way |= {"reflect": False, "attempts": 2 * way["attempts"] - 1}
    sampling = played(varied(team, tasks, strategy=way), args, "sampling")
    firsts = {
        task["function"]: next(it for it in attempt.steps if hasattr(it, "strategy")).steps[0].text
        for task, attempt in zip(tasks, ours._report.attempts, strict=True)
    }

    def first(messages):
        return next(code for function, code in firsts.items() if function in messages[0].text)

    once = played(
        townhall.Team(agents=[first], tasks=tasks, prompt=team.prompt, score="tests"), args, "once"
    )
    others = {"one attempt": once.tasks().score, "sampling": sampling.tasks().score}
    compare(ours.tasks().score, others)


if __name__ == "__main__":
    main()
