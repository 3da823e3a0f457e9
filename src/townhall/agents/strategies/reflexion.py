"""Try, be told how it went, draw a lesson, and try again (Shinn et al. 2023)."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, PlainValidator, ValidationInfo

from townhall.agents.strategies.checks import checker
from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.data import mistake
from townhall.core.prompts import load_prompts
from townhall.core.references import Code, Reference, as_given, is_reference, referred
from townhall.core.scope import Scope
from townhall.core.text import count, name_key, one_line

_PROMPTS = load_prompts(__package__, "reflexion")
_MOST_LOOPS = 2


def _check(given: Any, info: ValidationInfo) -> str | Reference:
    if not isinstance(given, str) or is_reference(given):
        return referred(given, info)
    if name_key(given) == "tests":
        return "tests"
    if " " not in given.strip() and given.isascii():
        raise mistake(f"{given!r} is not `tests`, a sentence, or a function like check.py:fault.")
    return one_line(given)


class Reflexion(Strategy):
    use: str = "reflexion"
    check: Annotated[str | Code, PlainValidator(_check), as_given] = ""
    attempts: Annotated[int, Field(ge=2, le=100)] = 3
    reflect: bool = True
    """If not, each attempt starts afresh, which shows what reflecting adds to sampling."""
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
        check, trace = await checker(scope, turn, self.check), Trace()
        tried: dict[str, tuple[float, str]] = {}
        best: tuple[float, str, int] = -1, "", 0
        cue, lessons, loops = "", list[str](), 0
        for number in range(1, self.attempts + 1):
            at = scope / f"try {number}"
            answer = await turn.varied(number > 1).answer(at, cue)
            is_loop = (same := one_line(answer)) in tried
            score, fault = tried[same] = (
                tried[same] if is_loop else await check(at / "check", answer)
            )
            step = trace.then(f"Attempt {number}{', as before' * is_loop}", answer)
            trace.mark(step, "failed", score)
            if score > best[0]:
                best = score, answer, step
                if lessons and self.lessons:
                    await turn.agent._context.learn(at / "lesson", lessons[-1], turn.question)
            if score == 1:
                break
            trace.then("Feedback", fault)
            loops += is_loop and self.reflect
            if number == self.attempts or loops == _MOST_LOOPS:
                break
            if self.reflect:
                asked = _PROMPTS["loop" if is_loop else "reflect"].format(fault=fault)
                failed = turn.after("", answer, is_thought=False)
                lessons.append(one_line(await failed.muse(at / "reflect", asked, 120)))
                trace.then("Reflection", lessons[-1])
                # The next attempt is not shown this one, which a small model would copy.
                told = "".join(f"\n- {it}" for it in lessons[-3:])
                cue = _PROMPTS["retry"].format(fault=fault, lessons=told)
        trace.mark(best[2], "chosen" if best[0] == 1 else "failed")
        ending = "passed" if best[0] == 1 else "went in circles" if loops else "did not pass"
        trace.record(scope, turn, self, f"{ending} in {count(number, 'attempt')}")
        return best[1]
