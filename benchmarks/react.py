"""Score ReAct with a search tool on HotpotQA, beside answering directly and repeated sampling.

    python benchmarks/react.py DATA [--items 67]

The documents are those of `hotpotqa.py`. Sampling takes a vote of up to as many direct answers as
ReAct made calls to the language model.
"""

from hotpotqa import write_documents
from tasksets import compare, draw_items, make_parser, run_team

import townhall
from townhall.core.events.common import Called

ROLE = "Answer with a few words only, such as a name, a date, yes or no."


def main():
    args = make_parser(__doc__, "react", items=40).parse_args()
    tasks = [{key: item[key] for key in ("id", "question", "answer")} for item in draw_items(args)]

    def run(name, **settings):
        agent = townhall.Assistant(role=ROLE, temperature=0, max_tokens=100, **settings)
        team = townhall.Team(agents=[agent], tasks=tasks, score="f1", baseline=False)
        return run_team(team, args, name)

    ours = run("react", strategy="react", documents=write_documents(args), passages=2, max_steps=3)
    calls = sum(bool(call.usage.reply_tokens) for call in ours._revision.all(Called)) / len(tasks)
    print(f"{calls:.1f} of them to the language model")
    voting = [{"use": "self_consistency", "samples": round(calls)}, "direct"]
    others = {"directly": run("direct"), "sampling": run("sampling", strategy=voting)}
    compare(ours.tasks().score, {name: results.tasks().score for name, results in others.items()})


if __name__ == "__main__":
    main()
