"""Score the `doc-qa` template on HotpotQA, beside one plain call with no retrieval.

    python benchmarks/hotpotqa.py DATA [--items 67]

The paragraphs of all the questions go into one folder, a file each, so every question is searched
for among several hundred.
"""

import re

from tasksets import compare, drawn, parser_for, plain, played, records, show, template

import townhall
from townhall.analysis.answers import f1
from townhall.core.events.teams import Cited, Retrieved
from townhall.studies.team.report import TeamReport


def file_of(title):
    return re.sub(r'[\\/:*?"<>|]', " ", " ".join(title.split())).strip(". ") + ".txt"


def write_documents(args):
    (folder := args.out / "documents").mkdir(parents=True, exist_ok=True)
    for item in records(args.data / "items.jsonl"):
        for it in item["context"]:
            (folder / file_of(it["title"])).write_text("".join(it["sentences"]), "utf-8")
    print(f"{len([*folder.iterdir()])} documents")
    return folder


def recall(sources, item):
    wanted = {" ".join(file_of(title).split()) for title, _ in item["supporting_facts"]}
    return len(wanted & set(sources)) / len(wanted)


def main():
    args = parser_for(__doc__, "hotpotqa").parse_args()
    items, (shipped,) = drawn(args), template("doc-qa").agents
    reader = shipped.model_copy(update={"documents": (write_documents(args),)})
    tasks = [{key: it[key] for key in ("id", "question", "answer")} for it in items]
    results = played(townhall.Team(agents=[reader], tasks=tasks, score="f1"), args)
    attempts = results._of_kind(TeamReport, "attempts").attempts
    replies = plain({it["id"]: (reader.role, it["question"]) for it in items}, args, 24)
    print("F1:")
    scores = [f1(text, it["answer"]) for text, it in zip(replies, items, strict=True)]
    compare([it.score for it in attempts], {"no retrieval": scores})

    read = [[it.sources for it in at.steps if isinstance(it, Retrieved)] for at in attempts]
    quoted = [[it.source for it in at.steps if isinstance(it, Cited)] for at in attempts]
    show("supporting paragraphs read at first", [*map(recall, (it[0] for it in read), items)])
    show("read in all", [*map(recall, (sum(it, ()) for it in read), items)])
    show("cited", [*map(recall, quoted, items)])
    show("quotations found in their source", [bool(it) for each in quoted for it in each])
    for name, word in (("in doubt", "do not confirm"), ("unanswered", "do not say")):
        if found := [it.score for it in attempts if word in it.answer]:
            show(f"F1 where {name}", found)
    show("F1 otherwise", [it.score for it in attempts if "documents do not" not in it.answer])


if __name__ == "__main__":
    main()
