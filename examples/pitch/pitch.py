"""A kind of study from outside Townhall: each person pitches a product to a friend.

Run this file, or install its folder with pip and then use `townhall run study.yaml`.
"""

from functools import partial

import townhall
from townhall import extend


@extend.event(step=True, progress=True)
class Pitched(townhall.Event):
    """Someone made their pitch."""

    person: str
    text: str

    def line(self, legend: extend.Legend) -> extend.Speech:
        return extend.Speech(legend.person(self.person), self.text)


class Pitch(extend.Directed[extend.Prepared]):
    """Everyone, alone, tries to sell the same product."""

    kind: str = "pitch"
    product: str
    """What is for sale."""

    def prepare(self, seed: int) -> extend.Prepared:
        return extend.Prepared(panel=extend.gather(self.people, seed))

    def size(self, prepared: extend.Prepared) -> tuple[int, str]:
        return len(prepared.people), "pitches"

    async def execute(self, run: townhall.Run, prepared: extend.Prepared) -> None:
        pitches = [
            extend.Unit(
                path=("person", person.id),
                inputs=(person.describe(), self.product),  # All that shapes this unit's work.
                work=partial(self._pitch, person),
                steps=1,
            )
            for person in prepared.people
        ]
        await run.play([extend.roster(prepared.panel), *pitches])

    async def _pitch(self, person: townhall.Person, scope: townhall.Scope) -> None:
        actor = townhall.Actor(await extend.apply_interventions(scope, person))
        try:
            text = await actor.act(scope, f"Sell {self.product} to a friend.")
        except extend.Unanswered as refusal:
            scope.emit(extend.Missed(who=person.id, what="pitch", reason=str(refusal)))
        else:
            scope.emit(Pitched(person=person.id, text=text))


class PitchReport(extend.TranscriptReport):
    """Adds the pitches to `results.json`."""

    def details(self) -> dict[str, object]:
        return {"pitches": [pitched.text for pitched in self.revision.all(Pitched)]}


extend.register(extend.Kind("pitch", study=Pitch, report=PitchReport))

if __name__ == "__main__":
    people = [{"name": "Ana", "job": "nurse"}, {"name": "Ben", "job": "chef"}]
    townhall.run(Pitch.model_validate({"people": people, "product": "tea"}))
