"""A feed as a study: its settings, and the rounds between two polls."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from townhall.core.data import mistake
from townhall.core.errors import CallFailed
from townhall.core.events.base import Event
from townhall.core.inputs import NAMES_ONLY, resolve_input_file, serialise_path
from townhall.core.keywords import CodeInput, OneOrMore, PathInput, SettingsInput
from townhall.core.references import Code, Reference, as_given, word_or_code
from townhall.core.scope import Scope, seeded
from townhall.core.users_code import consult, number_of
from townhall.engine.interventions import Directed
from townhall.engine.study import PeopleInput, Prepared, roster
from townhall.engine.ties import people_called
from townhall.journal import Run, Unit, record
from townhall.people import Panel, Person, SettingError, gather
from townhall.people.names import with_names
from townhall.polling.events import Asked
from townhall.polling.questions import QuestionInput, items_of
from townhall.polling.votes import Votes, vote
from townhall.society.events import Tied
from townhall.society.news import NEWS_LIST, News
from townhall.studies.feed import world as feed
from townhall.studies.feed.graph import Graph, generate_graph, read_edges
from townhall.worlds.directing import NARRATOR
from townhall.worlds.schedule import Schedule

MOST_MEMBERS, _MOST_FOLLOWED = 100_000, 200


def _follows(given: Any, info: ValidationInfo) -> int | Path:
    if not isinstance(given, str | Path | int | float):
        raise mistake("`follows` is how many each person follows, or a file of who follows whom.")
    if not str(given).lstrip("-").replace(".", "").isdigit():
        return resolve_input_file(Path(str(given)), info)
    if not (str(given).isdigit() and 1 <= int(str(given)) <= _MOST_FOLLOWED):
        raise mistake(f"each person follows a whole number from 1 to {_MOST_FOLLOWED}.")
    return int(str(given))


_Follows = Annotated[
    Any,
    PlainValidator(_follows),
    PlainSerializer(
        lambda it, info: serialise_path(it, info) if isinstance(it, Path) else it, when_used="json"
    ),
]


@dataclass(frozen=True, kw_only=True)
class PreparedFeed(Prepared):
    """The members, and who follows whom."""

    graph: Graph

    def identity(self) -> object:
        return super().identity(), self.graph


class Feed(Directed[PreparedFeed]):
    kind: Literal["feed"] = "feed"
    news: Annotated[tuple[News, ...], Field(min_length=1), *NEWS_LIST]
    """Those who know each piece have posted it when the first round begins."""
    follows: _Follows = 5
    rounds: Annotated[int, Field(ge=1, le=1000)] = 4
    ranking: Annotated[str | Code, word_or_code(*feed.RANKINGS), as_given] = "newest"
    shown: Annotated[int, Field(ge=1, le=10)] = 3
    """How many posts each reads in a round."""
    active: Annotated[float, Field(gt=0, le=1)] = 1
    """The chance that someone looks at their feed in a round."""
    poll: Votes | None = None

    if TYPE_CHECKING:  # The keywords take looser values than the fields hold.

        def __init__(
            self,
            *,
            people: PeopleInput,
            news: OneOrMore[SettingsInput],
            title: str | None = None,
            follows: int | PathInput | None = None,
            rounds: int | None = None,
            ranking: CodeInput | None = None,
            shown: int | None = None,
            active: float | None = None,
            poll: Sequence[QuestionInput] | None = None,
            interventions: OneOrMore[SettingsInput] | None = None,
            kind: Literal["feed"] | None = None,
        ) -> None: ...

    def times(self) -> Sequence[range]:
        return [range(1, self.rounds + 1)]

    def prepare(self, seed: int) -> PreparedFeed:
        panel = gather(self.people, seed, called=people_called(self))
        if not 2 <= len(panel.people) <= MOST_MEMBERS:
            raise SettingError(
                f"a feed takes from 2 to {MOST_MEMBERS:,} people, and this has "
                f"{len(panel.people):,}. Change who is under `people:`, or its `sample`.",
                "people",
            )
        named = with_names(panel.listing, seeded(seed, "names"), [NARRATOR], panel.withheld_names)
        for at, it in enumerate(self.news):
            it.make_seed_event(named, at)
        if isinstance(self.follows, Path):
            graph = read_edges(self.follows, panel)
        else:
            graph = generate_graph(len(named), self.follows, seeded(seed, "graph"))
        return PreparedFeed(panel=Panel(named, named, panel.notes), graph=graph)

    def size(self, prepared: PreparedFeed) -> tuple[int, str]:
        return 1 + self.rounds + 2 * len(prepared.people) * len(self.poll or ()), "steps"

    async def execute(self, run: Run, prepared: PreparedFeed) -> None:
        people, poll = prepared.people, [it.asked for it in items_of(self.poll or ())]
        ties = [
            Tied(person=it.name, others=tuple(people[at].name for at in others))
            for it, others in zip(people, prepared.graph, strict=True)
        ]
        followers = Counter(at for others in prepared.graph for at in others)
        best = max(range(len(people)), key=followers.__getitem__)
        news = [it.make_seed_event(people, at, best) for at, it in enumerate(self.news)]
        setting: list[Event] = [*ties, *news, *poll]
        await run.play([roster(prepared.panel), record("setting", setting)])
        ranking = self.ranking
        ranked = (
            feed.RANKINGS[ranking] if isinstance(ranking, str) else functools.partial(_own, ranking)
        )
        rules = feed.Rules(self.rounds, ranked, self.shown, self.active)

        async def live(scope: Scope) -> None:
            members = [
                feed.FeedAccount(
                    it, dict.fromkeys(tie.others), (scope / it.id).random().choice(feed.MANNERS)
                )
                for it, tie in zip(people, ties, strict=True)
            ]
            async with Schedule(scope, run.concurrency).open() as schedule:
                await _poll(scope, schedule, members, poll, "before")
                opening = [(name, it.text) for it in news for name in it.known_by]
                await feed.FeedSimulation(scope, schedule, members, rules).live(opening)
                await _poll(scope, schedule, members, poll, "after")

        own = self.model_dump(
            mode="json", include={"rounds", "ranking", "shown", "active"}, context=NAMES_ONLY
        )
        inputs = prepared.identity(), [*map(asdict, news), *map(asdict, poll)], own
        await run.play([Unit(("feed",), inputs, live, self.size(prepared)[0])])


async def _poll(
    scope: Scope,
    schedule: Schedule,
    members: Sequence[feed.FeedAccount],
    poll: Sequence[Asked],
    when: Literal["before", "after"],
) -> None:
    async def ask(member: feed.FeedAccount, scope: Scope) -> None:
        await vote(scope, [member.actor()], poll, when)

    for it in members if poll else ():
        schedule.start(scope, [it.name], functools.partial(ask, it))
    await schedule.drain()


async def _own(
    ranking: Reference, scope: Scope, post: feed.CandidatePost, reader: Person
) -> float | None:
    if (given := await consult(scope, ranking.target, post, reader)) is None:
        return 0 if scope.context.mode == "rehearsal" else None
    if math.isnan(score := number_of(given)):
        raise CallFailed(f"{ranking.name} gave {given!r}. A ranking gives a number, or None.")
    return score
