"""A condition on what is said, as a user writes it in a study."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator

from townhall.agents import conditions
from townhall.core.data import Data, Line, mistake
from townhall.core.events.teams import Reason
from townhall.core.references import Code, is_reference

_HOW_TO_WRITE = "a condition is a sentence, {says: WORDS} or a function."


class Condition(Data):
    """A condition on what has been said.

    Write a sentence for the model to judge, `{says: WORDS}`, or a function. Words in capitals, such
    as `TERMINATE`, are short for `{says: TERMINATE}`.
    """

    holds: Line = ""
    """A sentence, such as `Someone complains about the price`. The model judges whether it is true
    of the latest messages.
    """
    says: Line = ""
    """Words to wait for. The condition holds when the latest message has them, in this letter case.
    """
    function: Code | None = None
    """Your own function, which takes the messages so far and returns whether the condition holds.
    In a study file, write it like `checks.py:is_done`.
    """

    _ELSEWHERE: ClassVar = dict.fromkeys(("mentions", "text", "contains"), "says")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if callable(value) or is_reference(value):
            return {"function": value}
        if isinstance(value, str):  # Words in capitals, such as TERMINATE, are no sentence.
            is_signal = value.isupper() and all(map(str.isupper, filter(str.isalpha, value)))
            return {"says" if is_signal else "holds": value}
        if not isinstance(value, Mapping | Condition):
            raise mistake(_HOW_TO_WRITE)
        return value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.holds, self.says, self.function))) != 1:
            raise mistake(_HOW_TO_WRITE)
        return self

    def build(self) -> conditions.ConditionCheck:
        """Return the async function that tests this condition on a list of messages."""
        if self.function:
            return conditions.predicate(self.function.target)
        return conditions.says(self.says) if self.says else conditions.judged_by_model(self.holds)

    def as_ending(self) -> tuple[Reason, str, conditions.ConditionCheck]:
        """Return the condition as a way to end a task: its reason, its message and its test."""
        if self.function:
            return "condition", f"{self.function.name} held.", self.build()
        if self.says:
            return "condition", f'Someone said "{self.says}".', self.build()
        return "condition", f"The model judged: {self.holds.rstrip('.')}.", self.build()
