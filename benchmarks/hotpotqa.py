"""Score the `doc-qa` template on HotpotQA, beside one plain call with no retrieval.

    python benchmarks/hotpotqa.py DATA [--items 67]

The paragraphs of all the questions go into one folder, a file each, so every question is searched
for among several hundred.
"""

import re

from tasksets import (
    ask_plainly,
    compare,
    draw_items,
    load_template,
    make_parser,
    read_records,
    run_team,
    show,
)

import townhall
from townhall.analysis.answers import f1
from townhall.core.events.teams import Cited, Retrieved
from townhall.studies.team.report import TeamReport


def file_of(title):
    return re.sub(r'[\\/:*?"<>|]', " ", " ".join(title.split())).strip(". ") + ".txt"


def write_documents(args):
    """Write each paragraph of every item to a file, and return their folder."""
    (folder := args.out / "documents").mkdir(parents=True, exist_ok=True)
    for item in read_records(args.data / "items.jsonl"):
        for paragraph in item["context"]:
            (folder / file_of(paragraph["title"])).write_text(
                "".join(paragraph["sentences"]), "utf-8"
            )
    print(f"{len([*folder.iterdir()])} documents")
    return folder


def recall(sources, item):
    wanted = {" ".join(file_of(title).split()) for title, _ in item["supporting_facts"]}
    return len(wanted & set(sources)) / len(wanted)


def main():
    args = make_parser(__doc__, "hotpotqa").parse_args()
    items, (shipped,) = draw_items(args), load_template("doc-qa").agents
    reader = shipped.model_copy(update={"documents": (write_documents(args),)})
    tasks = [{key: item[key] for key in ("id", "question", "answer")} for item in items]
    results = run_team(townhall.Team(agents=[reader], tasks=tasks, score="f1"), args)
    attempts = results._of_kind(TeamReport, "attempts").attempts
    replies = ask_plainly({item["id"]: (reader.role, item["question"]) for item in items}, args, 24)
    print("F1:")
    scores = [f1(text, item["answer"]) for text, item in zip(replies, items, strict=True)]
    compare([attempt.score for attempt in attempts], {"no retrieval": scores})

    read = [
        [step.sources for step in attempt.steps if isinstance(step, Retrieved)]
        for attempt in attempts
    ]
    quoted = [
        [step.source for step in attempt.steps if isinstance(step, Cited)] for attempt in attempts
    ]
    show(
        "supporting paragraphs read at first", [*map(recall, (rounds[0] for rounds in read), items)]
    )
    show("read in all", [*map(recall, (sum(rounds, ()) for rounds in read), items)])
    show("cited", [*map(recall, quoted, items)])
    show(
        "quotations found in their source",
        [bool(source) for sources in quoted for source in sources],
    )
    for name, word in (("in doubt", "do not confirm"), ("unanswered", "do not say")):
        if scores := [attempt.score for attempt in attempts if word in attempt.answer]:
            show(f"F1 where {name}", scores)
    show(
        "F1 otherwise",
        [attempt.score for attempt in attempts if "documents do not" not in attempt.answer],
    )


if __name__ == "__main__":
    main()
