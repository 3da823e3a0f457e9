"""Read every distinct list of four or more options in real questionnaires as a scale.

    python -m benchmarks.scales DATA

DATA holds `question_bank/*.jsonl`, `gss2024/questions.json` and `questionnaires/*.qsf`. It prints a
line for each list, to be checked by a reader: the top that was found or `?`, how many questions use
it, the steps and any opt-outs. Many lists are no scales, and `?` is the right reading of those.
"""

import html
import json
import re
import sys
from collections import Counter
from pathlib import Path

from townhall.polling.opt_outs import find_opt_outs
from townhall.polling.scales import find_top


def option_lists(data):
    for file in sorted(data.glob("question_bank/*.jsonl")):
        for line in file.read_text("utf-8").splitlines():
            yield json.loads(line)["options"]
    for question in json.loads((data / "gss2024/questions.json").read_text("utf-8")):
        yield question["options"]
    for file in sorted(data.glob("questionnaires/*.qsf")):
        for element in json.loads(file.read_text("utf-8"))["SurveyElements"]:
            if element["Element"] == "SQ":
                yield qualtrics_options(element["Payload"])


def qualtrics_options(question):
    name = {"MC": "Choice", "Matrix": "Answer"}.get(question["QuestionType"])
    options = question.get(f"{name}s")
    if not isinstance(options, dict):
        return []
    shown = (str(options[str(key)]["Display"]) for key in question.get(f"{name}Order") or options)
    return [" ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split()) for text in shown]


def main(data):
    uses = Counter(tuple(options) for options in option_lists(data) if len(set(options)) >= 4)
    lists, questions = Counter(), Counter()
    for options, times in uses.most_common():
        opt_outs = find_opt_outs(options, scale=True, multi=False)
        steps = tuple(option for index, option in enumerate(options) if index not in opt_outs)
        top = find_top(steps)
        lists["read" if top else "declined"] += 1
        questions["read" if top else "declined"] += times
        print(json.dumps([top or "?", times, steps, [options[index] for index in opt_outs]]))
    print(f"Lists: {dict(lists)}. Questions: {dict(questions)}.", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
