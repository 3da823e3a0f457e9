"""A condition, as a user writes it."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator

from townhall.agents import conditions
from townhall.core.data import Data, Line, mistake
from townhall.core.events.teams import Reason
from townhall.core.references import Code, is_reference

_FORMS = "a condition is a sentence, {says: WORDS} or a function."


class Condition(Data):
    """Written as a sentence for the model to judge, as `{says: WORDS}`, or as a function."""

    holds: Line = ""
    says: Line = ""
    function: Code | None = None

    _ELSEWHERE: ClassVar = dict.fromkeys(("mentions", "text", "contains"), "says")

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if callable(given) or is_reference(given):
            return {"function": given}
        if isinstance(given, str):  # Words in capitals, such as TERMINATE, are no sentence.
            is_signal = given.isupper() and all(map(str.isupper, filter(str.isalpha, given)))
            return {"says" if is_signal else "holds": given}
        if not isinstance(given, Mapping | Condition):
            raise mistake(_FORMS)
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.holds, self.says, self.function))) != 1:
            raise mistake(_FORMS)
        return self

    def built(self) -> conditions.Condition:
        if self.function:
            return conditions.predicate(self.function.target)
        return conditions.says(self.says) if self.says else conditions.judged_by_model(self.holds)

    def as_ending(self) -> tuple[Reason, str, conditions.Condition]:
        if self.function:
            return "condition", f"{self.function.name} held.", self.built()
        if self.says:
            return "condition", f'Someone said "{self.says}".', self.built()
        return "condition", f"The model judged: {self.holds.rstrip('.')}.", self.built()
