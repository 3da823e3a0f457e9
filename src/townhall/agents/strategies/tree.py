"""Search a tree of partial solutions (Tree of Thoughts; Yao et al. 2023)."""

import functools
import math
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, create_model

from townhall.agents.conditions import leaning
from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.data import word
from townhall.core.errors import CallFailed, Unanswered
from townhall.core.parallel import side_by_side
from townhall.core.prompts import load_prompts
from townhall.core.references import Code
from townhall.core.scope import Scope
from townhall.core.text import count, one_line
from townhall.core.users_code import guarded, number_of

_PROMPTS = load_prompts(__package__, "tree")


class TreeOfThoughts(Strategy):
    """Each function is given the task and the list of steps so far."""

    use: str = "tree_of_thoughts"
    search: Annotated[Literal["breadth", "depth"], word] = "breadth"
    depth: Annotated[int, Field(ge=1, le=100)] = 3
    branches: Annotated[int, Field(ge=1, le=20)] = 3
    """How many next steps the model proposes."""
    keep: Annotated[int, Field(ge=1, le=1000)] = 2
    """How many of the best go on: of a level, or depth-first of one step's children."""
    max_thoughts: Annotated[int, Field(ge=1, le=100_000)] = 200
    propose: Code | None = None
    evaluate: Code | None = None
    """Gives a number, or a question for the model, whose chance of a yes is the number."""
    solved: Code | None = None
    """Gives the answer, or True to have the agent word it, if these steps settle the task."""

    async def run(self, scope: Scope, turn: Turn) -> str:
        search = _Search(self, turn)
        root = _Node(search.trace.add("Task", turn.question), ())
        await (search.across if self.search == "breadth" else search.down)(scope, root)
        at = (best := search.best or root).at
        while at:
            search.trace.mark(at, "chosen" if search.found or not self.solved else "failed")
            (at,) = search.trace.steps[at].after
        outcome = "found a solution" if search.found else "found no solution" * bool(self.solved)
        weighed = f"weighed {count(search.weighed, 'thought')}"
        search.trace.record(scope, turn, self, " and ".join(filter(None, [weighed, outcome])))
        if isinstance(search.found, str):
            return search.found
        if self.solved and not search.found and scope.context.mode != "rehearsal":
            raise Unanswered(_PROMPTS["unsolved"])
        return await turn.answer(scope / "answer", _listed(best.steps) + _PROMPTS["answer"])


@dataclass(frozen=True)
class _Node:
    at: int
    steps: tuple[str, ...]
    score: float = 0


@dataclass
class _Search:
    how: TreeOfThoughts
    turn: Turn
    trace: Trace = field(default_factory=Trace)
    best: _Node | None = None
    found: str | bool = False
    weighed: int = 0
    asked: dict[str, None] = field(default_factory=dict)

    async def across(self, scope: Scope, root: _Node) -> None:
        level = [root]
        while level and len(level[0].steps) < self.how.depth:
            level = await self._grow(scope / f"level {len(level[0].steps) + 1}", level)

    async def down(self, scope: Scope, root: _Node) -> None:
        stack = [root]
        while stack and not self.found:
            if len((node := stack.pop()).steps) < self.how.depth:
                stack += reversed(await self._grow(scope / f"below {node.at}", [node]))

    async def _grow(self, scope: Scope, parents: Sequence[_Node]) -> list[_Node]:
        """Give the best of their children, or none if the search is over."""
        room = self.how.max_thoughts - self.weighed
        parts = {f"propose {it.at}": functools.partial(self._propose, it) for it in parents}
        # With no room to weigh them, steps are still worth a look if code can tell a solution.
        proposed = await side_by_side(scope, parts) if room or self.how.propose else []
        children = []
        for parent, steps in zip(parents, proposed, strict=False):
            for step in dict.fromkeys(filter(None, steps)):
                node = _Node(
                    self.trace.add("", step, parent.at, state="dropped"), (*parent.steps, step)
                )
                children.append(node)
                if solved := self.how.solved:
                    self.found = _verdict(await self._call(scope, solved, node))
                if self.found:
                    self.best = node
                    return []
        if self.how.solved and children and len(children[0].steps) == self.how.depth:
            return []  # They are no solutions and have no children, so a score tells nothing.
        scales = dict[str, Any]()
        for it in children:
            if len(scales) < room and (rating := await self._rating(scope, it)) is not None:
                scales[f"weigh {it.at}"] = functools.partial(self._weigh, it, rating)
        weighed: list[_Node] = await side_by_side(scope, scales)
        self.weighed += len(weighed)
        ranked = sorted(weighed, key=lambda it: -it.score)
        for place, it in enumerate(ranked):
            self.trace.mark(it.at, "plain" if place < self.how.keep else "dropped", it.score)
        known = [*filter(None, [self.best]), *ranked[:1]]
        self.best = max(known, key=lambda it: (len(it.steps), it.score), default=None)
        return ranked[: self.how.keep]

    async def _propose(self, node: _Node, scope: Scope) -> list[str]:
        if self.how.propose:
            given = await self._call(scope, self.how.propose, node)
            if not isinstance(given, Iterable | None):
                raise CallFailed(f"{self.how.propose.name} gave {given!r}. Give a list of steps.")
            steps = map(str, [given] if isinstance(given, str) else () if given is None else given)
            # A set's order differs from one process to the next.
            return await guarded(scope, sorted if isinstance(given, Set) else list, steps) or []
        most = self.how.branches
        form = create_model("Next", options=(list[str], Field(min_length=1, max_length=most)))
        cue = _listed(node.steps) + _PROMPTS["propose"].format(most=most)
        try:
            reply: Any = await self.turn.varied().fill(scope, cue, form, 80 * most)
        except Unanswered:
            return []
        return list(map(one_line, reply.options))

    async def _rating(self, scope: Scope, node: _Node) -> str | float | None:
        """Give None for steps that raise the same question as others: they are the same state."""
        if not (evaluate := self.how.evaluate):
            return ""
        given = await self._call(scope, evaluate, node)
        if isinstance(given, str):
            is_new, self.asked[given] = given not in self.asked, None
            return given if is_new else None
        if given is None and scope.context.mode == "rehearsal":
            return 0  # It could make nothing of the filler.
        if math.isnan(number_of(given)):
            raise CallFailed(f"{evaluate.name} gave {given!r}. Give a number, or a question.")
        return float(given)

    async def _weigh(self, node: _Node, rating: str | float, scope: Scope) -> _Node:
        if rating == "":
            cue = _listed(node.steps) + _PROMPTS["weigh"]
            rating = await self.turn.chance(scope, cue, _PROMPTS["good"], _PROMPTS["bad"])
        elif isinstance(rating, str):
            rating = await leaning(scope.on(self.turn.agent._context.model), rating)
        return replace(node, score=round(rating, 6))

    async def _call(self, scope: Scope, function: Code, node: _Node) -> Any:
        """Even in a rehearsal, since the size of the search hangs on it."""
        return await guarded(scope, function.target, self.turn.question, list(node.steps))


def _verdict(given: Any) -> str | bool:
    """Anything but a truth value or nothing is the answer itself, such as the number 0."""
    return bool(given) if given is None or isinstance(given, bool | np.bool_) else str(given)


def _listed(steps: Sequence[str]) -> str:
    lines = "".join(f"{at}. {it}\n" for at, it in enumerate(steps, 1))
    return lines and _PROMPTS["so_far"].format(lines=lines)
