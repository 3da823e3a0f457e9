"""Score the `math` template on GSM8K, beside one step-by-step call with no tools.

python benchmarks/gsm8k.py DATA [--items 200]
"""

from tasksets import compare, drawn, parser_for, plain, played, template

from townhall.analysis.answers import same_number
from townhall.core.events.talk import Said
from townhall.studies.team.report import TeamReport

STEPS = "Solve the problem step by step. End with a line that has 'Answer:' and the final number."


def main():
    args = parser_for(__doc__, "gsm8k").parse_args()
    items = drawn(args)
    replies = plain({it["id"]: (STEPS, it["question"]) for it in items}, args, 600)
    results = played(template("math").on(items), args)
    attempts = results._of_kind(TeamReport, "attempts").attempts

    def right(texts):
        return [same_number(text, it["answer"]) for text, it in zip(texts, items, strict=True)]

    def first(attempt, name):
        said = (it for it in attempt.steps if isinstance(it, Said))
        return next((it.text for it in said if it.speaker == name), "")

    others = {
        "plain": right(replies),
        "the coder alone": right(first(it, "Coder") for it in attempts),
    }
    compare([it.score for it in attempts], others)


if __name__ == "__main__":
    main()
