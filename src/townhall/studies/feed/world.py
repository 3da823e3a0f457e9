"""A social feed. In each round people read what the last ones left, and do one thing about it."""

import functools
import heapq
import itertools
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from townhall.agents import Actor
from townhall.core.errors import Unanswered
from townhall.core.events.base import Event
from townhall.core.events.common import Intervened, Missed, Tick
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.people import Person
from townhall.studies.feed.events import Act, Browsed, Post
from townhall.worlds.directing import addresses, fired
from townhall.worlds.schedule import Schedule

_PROMPTS = load_prompts(__package__, "feed")
MANNERS = list(load_prompts(__package__, "manners").values())
_LIFE, _REMEMBERED, _TRENDING = 3, 12, 5
"""The rounds that a post is offered for, the posts in a prompt, and those that are trending."""


@dataclass(frozen=True, slots=True)
class Offer:
    """A post that could go on someone's feed, as a ranking is told of it."""

    author: str
    text: str
    age: int
    """In rounds, from 1."""
    shares: int
    replies: int
    via: str
    """Whom the reader follows that wrote or shared it. Empty if it is only popular."""


Ranking = Callable[[Scope, Offer, Person], Awaitable[float | None]]
"""Gives a score, of which the highest come first, or None to leave the post out."""


async def _newest(scope: Scope, it: Offer, reader: Person) -> float | None:
    return -it.age if it.via else None


async def _popular(scope: Scope, it: Offer, reader: Person) -> float | None:
    return (1 + 2 * it.shares + it.replies) / it.age


async def _random(scope: Scope, it: Offer, reader: Person) -> float | None:
    return 0 if it.via else None


RANKINGS: dict[str, Ranking] = {"newest": _newest, "popular": _popular, "random": _random}


@dataclass
class Member:
    person: Person
    follows: dict[str, None]
    manner: str = ""
    seen: set[str] = field(default_factory=set)
    lately: deque[str] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    told: list[Intervened] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.person.name

    def actor(self) -> Actor:
        actor = Actor(self.person, _PROMPTS["brief"])
        for event in self.told:
            actor.listen(event)
        return actor.set_scene("\n".join([_PROMPTS["lately"]] * bool(self.lately) + [*self.lately]))


@dataclass(frozen=True)
class Rules:
    rounds: int
    ranking: Ranking
    shown: int
    active: float


class Feed:
    def __init__(
        self, scope: Scope, schedule: Schedule, members: Sequence[Member], rules: Rules
    ) -> None:
        self._scope = scope
        self._schedule = schedule
        self._members = {it.name: it for it in members}
        self._rules = rules
        self._posts: dict[str, Post] = {}
        self._brought: dict[str, list[tuple[int, str]]] = {name: [] for name in self._members}
        """What each has lately written or shared, and when."""
        self._shares, self._replies = Counter[str](), Counter[str]()
        self._said: list[Said] = []
        scope.play.director.take()

    async def live(self, opening: Sequence[tuple[str, str]]) -> None:
        """`opening` has the author and the words of each post that is there at the start."""
        director, read = self._scope.play.director, 0
        self._schedule.emit(Tick(time=0))
        for number, (author, text) in enumerate(opening, 1):
            post = Post(id=f"0.{number}", author=author, time=0, text=text)
            self._publish(self._write(self._schedule.emit, self._members[author], post))
        for time in range(1, self._rules.rounds + 1):
            self._schedule.emit(Tick(time=time))
            scope = replace(
                self._scope / f"round {time}", seed=director.seed_at(time, self._scope.seed)
            )
            for event in await fired(scope, time, self._said, len(self._said) - read):
                self._schedule.emit(event)
                for member in self._members.values():
                    member.told += [event] * addresses(event, member)
            read, trending = len(self._said), self._trending(time)
            for name, member in self._members.items():
                if (scope / name / "active").random().random() < self._rules.active:
                    shown = await self._ranked(scope / name, member, time, trending)
                    work = functools.partial(self._browse, member, time, shown)
                    self._schedule.start(scope / name, [name], work, self._carry_out, time + 1)
            await self._schedule.drain()
            await self._schedule.reach(time + 1)

    def _trending(self, time: int) -> list[str]:
        newest = reversed(self._posts.values())
        recent = itertools.takewhile(lambda it: time - it.time <= _LIFE, newest)
        shared = (it.id for it in recent if self._shares[it.id])
        return heapq.nlargest(_TRENDING, shared, key=self._shares.__getitem__)

    async def _ranked(
        self, scope: Scope, member: Member, time: int, trending: Sequence[str]
    ) -> list[tuple[Post, str]]:
        offered = dict.fromkeys(trending, "") | {
            post: via
            for via in member.follows
            for when, post in self._brought[via]
            if time - when <= _LIFE
        }
        rng, scored = (scope / "ranking").random(), []
        for key, via in offered.items():
            if key not in member.seen:
                post = self._posts[key]
                counts = self._shares[key], self._replies[key]
                offer = Offer(post.author, post.text, time - post.time, *counts, via)
                if (score := await self._rules.ranking(scope, offer, member.person)) is not None:
                    scored.append((score, rng.random(), key, via))
        return [
            (self._posts[key], via) for *_, key, via in heapq.nlargest(self._rules.shown, scored)
        ]

    async def _browse(
        self, member: Member, time: int, shown: Sequence[tuple[Post, str]], scope: Scope
    ) -> tuple[Browsed, Post | None] | None:
        if not shown:
            return None
        for post, via in reversed(shown):  # The one that they act on is read last.
            member.seen.add(post.id)
            member.lately.append(worded(post, via, self._posts))
        (top, _), actor, post_made = shown[0], member.actor(), None
        words = {"name": member.name, "author": top.author, "manner": member.manner}
        acts: list[Act] = ["ignore", "reply", "share", "post"]
        acts += ["follow"] * (top.author not in member.follows)
        rng = scope.random()
        rng.shuffle(acts)
        try:
            options = [_PROMPTS[it].format(**words) for it in acts]
            choice = await actor.choose(scope / "act", _PROMPTS["ask"].format(**words), options)
            (act,) = rng.choices(acts, choice.probabilities)
            if act in ("reply", "post"):
                text = scope.play.director.instead(member.name, time)
                text = text or await actor.act(
                    scope / act, _PROMPTS[f"write_{act}"].format(**words)
                )
                key, parent = f"{time}.{member.name}", top.id * (act == "reply")
                post_made = Post(
                    id=key, author=member.name, time=time, text=text, replies_to=parent
                )
        except Unanswered as silence:
            scope.emit(Missed(who=member.name, what=f"round {time}", reason=str(silence)))
            act = "missed"
        read = tuple((post.id, via or post.author) for post, via in shown)
        scope.emit(browsed := Browsed(person=member.name, time=time, posts=read, act=act))
        return browsed, post_made and self._write(scope.emit, member, post_made)

    def _write(self, emit: Callable[[Event], None], member: Member, post: Post) -> Post:
        post = replace(
            post, text=self._scope.play.director.instead(post.author, post.time) or post.text
        )
        parent = self._posts.get(post.replies_to)
        emit(
            Said(
                speaker=post.author,
                text=post.text,
                time=post.time,
                to=parent.author if parent else "",
            )
        )
        emit(post)
        member.seen.add(post.id)
        member.lately.append(worded(post, "", self._posts))
        return post

    def _publish(self, post: Post) -> None:
        self._posts[post.id] = post
        self._replies[post.replies_to] += 1
        self._bring(post.author, post.time, post.id)
        self._said.append(Said(speaker=post.author, text=post.text, time=post.time))

    def _bring(self, name: str, time: int, post: str) -> None:
        fresh = (it for it in self._brought[name] if time - it[0] < _LIFE)
        self._brought[name] = [*fresh, (time, post)]

    def _carry_out(self, result: tuple[Browsed, Post | None] | None) -> None:
        if result:
            it, post = result
            top = self._posts[it.posts[0][0]]
            if post:
                self._publish(post)
            elif it.act == "share":
                self._shares[top.id] += 1
                self._bring(it.person, it.time, top.id)
            elif it.act == "follow":
                self._members[it.person].follows[top.author] = None


def worded(post: Post, via: str, posts: Mapping[str, Post]) -> str:
    parent = posts.get(post.replies_to)
    form = "shared" if via not in ("", post.author) else "replied" if parent else "posted"
    words = {"via": via, "to": parent and parent.author}
    return _PROMPTS[form].format(author=post.author, text=post.text, **words)
