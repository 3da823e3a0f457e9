"""Try, be told how it went, draw a lesson, and try again (Shinn et al. 2023)."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, PlainValidator, ValidationInfo

from townhall.agents.strategies.checks import make_check
from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.data import mistake
from townhall.core.prompts import load_prompts
from townhall.core.references import (
    Code,
    Reference,
    is_reference,
    parse_reference,
    word_or_code_serializer,
)
from townhall.core.scope import Scope
from townhall.core.text import count, name_key, one_line

_PROMPTS = load_prompts(__package__, "reflexion")
_MOST_LOOPS = 2
"""It gives up once it has repeated an earlier answer this many times."""


def _parse_check(setting: Any, info: ValidationInfo) -> str | Reference:
    if not isinstance(setting, str) or is_reference(setting):
        return parse_reference(setting, info)
    if name_key(setting) == "tests":
        return "tests"
    if " " not in setting.strip() and setting.isascii():
        raise mistake(f"{setting!r} is not `tests`, a sentence, or a function like check.py:fault.")
    return one_line(setting)


class Reflexion(Strategy):
    """Answer, have the answer checked, draw a lesson from any failure, and try again."""

    use: str = "reflexion"
    """The name of the strategy."""
    check: Annotated[str | Code, PlainValidator(_parse_check), word_or_code_serializer] = ""
    """How an answer is checked: `tests` to run the task's examples, a sentence for the model to
    judge, or a function of the task and the answer. Without it, the model judges whether the answer
    is right.
    """
    attempts: Annotated[int, Field(ge=2, le=100)] = 3
    """The most answers to try."""
    reflect: bool = True
    """Whether to draw a lesson from each failure. If not, each attempt starts afresh, which shows
    what reflecting adds to sampling.
    """
    lessons: bool = True
    """Whether a lesson that led to a better attempt is kept for later tasks."""
    repeats: ClassVar[bool] = True

    @property
    def keeps_lessons(self) -> bool:
        return self.lessons and self.reflect

    @property
    def runs_code(self) -> bool:
        return self.check == "tests"

    async def run(self, scope: Scope, turn: Turn) -> str:
        check = await make_check(scope, turn, self.check)
        trace = Trace()
        verdicts: dict[str, tuple[float, str]] = {}
        best_score, best_answer, best_step = -1.0, "", 0
        cue, lessons, loops = "", list[str](), 0
        for number in range(1, self.attempts + 1):
            try_scope = scope / f"try {number}"
            answer = await turn.varied(number > 1).answer(try_scope, cue)
            key = one_line(answer)
            is_repeat = key in verdicts
            if not is_repeat:
                verdicts[key] = await check(try_scope / "check", answer)
            score, fault = verdicts[key]
            label = f"Attempt {number}, as before" if is_repeat else f"Attempt {number}"
            step = trace.then(label, answer)
            trace.mark(step, "failed", score)
            if score > best_score:
                best_score, best_answer, best_step = score, answer, step
                if lessons and self.lessons:
                    await turn.learn(try_scope / "lesson", lessons[-1], turn.question)
            if score == 1:
                break
            trace.then("Feedback", fault)
            if is_repeat and self.reflect:
                loops += 1
            if number == self.attempts or loops == _MOST_LOOPS:
                break
            if self.reflect:
                asked = _PROMPTS["loop" if is_repeat else "reflect"].format(fault=fault)
                failed = turn.after("", answer, is_thought=False)
                lessons.append(one_line(await failed.muse(try_scope / "reflect", asked, 120)))
                trace.then("Reflection", lessons[-1])
                # The next attempt is not shown this one, which a small model would copy.
                listed = "".join(f"\n- {lesson}" for lesson in lessons[-3:])
                cue = _PROMPTS["retry"].format(fault=fault, lessons=listed)
        trace.mark(best_step, "chosen" if best_score == 1 else "failed")
        ending = "passed" if best_score == 1 else "went in circles" if loops else "did not pass"
        trace.record(scope, turn, self, f"{ending} in {count(number, 'attempt')}")
        return best_answer
