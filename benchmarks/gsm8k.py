"""Score the `math` template on GSM8K, beside one step-by-step call with no tools.

python benchmarks/gsm8k.py DATA [--items 200]
"""

from tasksets import ask_plainly, compare, draw_items, load_template, make_parser, run_team

from townhall.analysis.answers import same_number
from townhall.core.events.talk import Said
from townhall.studies.team.report import TeamReport

STEPS = "Solve the problem step by step. End with a line that has 'Answer:' and the final number."


def main():
    args = make_parser(__doc__, "gsm8k").parse_args()
    items = draw_items(args)
    replies = ask_plainly({item["id"]: (STEPS, item["question"]) for item in items}, args, 600)
    results = run_team(load_template("math").on(items), args)
    attempts = results._of_kind(TeamReport, "attempts").attempts

    def right(texts):
        return [same_number(text, item["answer"]) for text, item in zip(texts, items, strict=True)]

    def first(attempt, name):
        said = (step for step in attempt.steps if isinstance(step, Said))
        return next((message.text for message in said if message.speaker == name), "")

    others = {
        "plain": right(replies),
        "the coder alone": right(first(attempt, "Coder") for attempt in attempts),
    }
    compare([attempt.score for attempt in attempts], others)


if __name__ == "__main__":
    main()
