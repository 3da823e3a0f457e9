"""Search a tree of partial solutions (Tree of Thoughts; Yao et al. 2023)."""

import functools
import math
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, create_model

from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.data import word
from townhall.core.errors import CallFailed, Unanswered
from townhall.core.parallel import run_concurrently
from townhall.core.prompts import load_prompts
from townhall.core.references import Code
from townhall.core.scope import Scope
from townhall.core.text import count, one_line
from townhall.core.users_code import call_guarded, number_of

_PROMPTS = load_prompts(__package__, "tree")


class TreeOfThoughts(Strategy):
    """Propose next steps, score them, and continue from the best until the task is solved.

    Each of the optional functions takes the task's text and the list of steps so far.
    """

    use: str = "tree_of_thoughts"
    """The name of the strategy."""
    search: Annotated[Literal["breadth", "depth"], word] = "breadth"
    """`breadth` explores level by level. `depth` follows the best step down, and backs out of dead
    ends.
    """
    depth: Annotated[int, Field(ge=1, le=100)] = 3
    """The number of steps to a solution."""
    branches: Annotated[int, Field(ge=1, le=20)] = 3
    """How many next steps the model proposes."""
    keep: Annotated[int, Field(ge=1, le=1000)] = 2
    """How many of the best steps are continued: of each level, or in a search by depth, of each
    step's children.
    """
    max_thoughts: Annotated[int, Field(ge=1, le=100_000)] = 200
    """The most steps to score in all."""
    propose: Code | None = None
    """A function that returns the possible next steps. Without it, the model proposes them."""
    evaluate: Code | None = None
    """A function that returns a score, the higher the better. It may return a question instead, and
    the model's probability of a yes is the score. Without it, the model scores the steps.
    """
    solved: Code | None = None
    """A function that returns the answer if the steps solve the task, or True to have the agent put
    it into words.
    """

    async def run(self, scope: Scope, turn: Turn) -> str:
        search = _Search(self, turn)
        root = _TreeNode(search.trace.add("Task", turn.question), ())
        if self.search == "breadth":
            await search.search_by_breadth(scope, root)
        else:
            await search.search_by_depth(scope, root)
        best = search.best or root
        index = best.index
        while index:  # Mark the path from the best node back to the root.
            search.trace.mark(index, "chosen" if search.solution or not self.solved else "failed")
            (index,) = search.trace.steps[index].after
        summary = f"weighed {count(search.weighed, 'thought')}"
        if search.solution:
            summary += " and found a solution"
        elif self.solved:
            summary += " and found no solution"
        search.trace.record(scope, turn, self, summary)
        if isinstance(search.solution, str):
            return search.solution
        if self.solved and not search.solution and scope.context.mode != "rehearsal":
            raise Unanswered(_PROMPTS["unsolved"])
        return await turn.answer(scope / "answer", _format_steps(best.steps) + _PROMPTS["answer"])


@dataclass(frozen=True)
class _TreeNode:
    """A partial solution: its index in the trace, and the steps that lead to it."""

    index: int
    steps: tuple[str, ...]
    score: float = 0


@dataclass
class _Search:
    """The state of one search."""

    settings: TreeOfThoughts
    turn: Turn
    trace: Trace = field(default_factory=Trace)
    best: _TreeNode | None = None
    solution: str | bool = False
    weighed: int = 0
    questions_asked: set[str] = field(default_factory=set)

    async def search_by_breadth(self, scope: Scope, root: _TreeNode) -> None:
        level = [root]
        while level and len(level[0].steps) < self.settings.depth:
            level = await self._expand(scope / f"level {len(level[0].steps) + 1}", level)

    async def search_by_depth(self, scope: Scope, root: _TreeNode) -> None:
        stack = [root]
        while stack and not self.solution:
            if len((node := stack.pop()).steps) < self.settings.depth:
                stack += reversed(await self._expand(scope / f"below {node.index}", [node]))

    async def _expand(self, scope: Scope, parents: Sequence[_TreeNode]) -> list[_TreeNode]:
        """Return the best children of these nodes, or none if the search is over."""
        room = self.settings.max_thoughts - self.weighed
        parts = {
            f"propose {parent.index}": functools.partial(self._propose, parent)
            for parent in parents
        }
        # With no room to weigh them, steps are still worth a look if code can tell a solution.
        proposed = await run_concurrently(scope, parts) if room or self.settings.propose else []
        children = []
        for parent, steps in zip(parents, proposed, strict=False):
            for step in dict.fromkeys(filter(None, steps)):
                node = _TreeNode(
                    self.trace.add("", step, parent.index, state="dropped"), (*parent.steps, step)
                )
                children.append(node)
                if solved := self.settings.solved:
                    self.solution = _read_solution(await self._call_function(scope, solved, node))
                if self.solution:
                    self.best = node
                    return []
        if self.settings.solved and children and len(children[0].steps) == self.settings.depth:
            return []  # They are no solutions and have no children, so a score tells nothing.
        ratings = dict[str, Any]()
        for child in children:
            if len(ratings) < room and (rating := await self._evaluate(scope, child)) is not None:
                ratings[f"weigh {child.index}"] = functools.partial(self._weigh, child, rating)
        weighed: list[_TreeNode] = await run_concurrently(scope, ratings)
        self.weighed += len(weighed)
        ranked = sorted(weighed, key=lambda node: -node.score)
        for place, node in enumerate(ranked):
            self.trace.mark(
                node.index, "plain" if place < self.settings.keep else "dropped", node.score
            )
        known = [*filter(None, [self.best]), *ranked[:1]]
        self.best = max(known, key=lambda node: (len(node.steps), node.score), default=None)
        return ranked[: self.settings.keep]

    async def _propose(self, node: _TreeNode, scope: Scope) -> list[str]:
        if self.settings.propose:
            returned = await self._call_function(scope, self.settings.propose, node)
            if not isinstance(returned, Iterable | None):
                raise CallFailed(
                    f"{self.settings.propose.name} gave {returned!r}. Give a list of steps."
                )
            if returned is None:
                return []
            steps = map(str, [returned] if isinstance(returned, str) else returned)
            # A set's order differs from one process to the next.
            return (
                await call_guarded(scope, sorted if isinstance(returned, Set) else list, steps)
                or []
            )
        most = self.settings.branches
        reply_type = create_model("Next", options=(list[str], Field(min_length=1, max_length=most)))
        cue = _format_steps(node.steps) + _PROMPTS["propose"].format(most=most)
        try:
            reply: Any = await self.turn.varied().fill(scope, cue, reply_type, 80 * most)
        except Unanswered:
            return []
        return list(map(one_line, reply.options))

    async def _evaluate(self, scope: Scope, node: _TreeNode) -> str | float | None:
        """Return a node's score, or a question that yields one, or "" for the agent to score it.

        Return None if another node raised the same question, since they are the same state.
        """
        if not (evaluate := self.settings.evaluate):
            return ""
        returned = await self._call_function(scope, evaluate, node)
        if isinstance(returned, str):
            is_new = returned not in self.questions_asked
            self.questions_asked.add(returned)
            return returned if is_new else None
        if returned is None and scope.context.mode == "rehearsal":
            return 0  # A dry run's steps are filler, which the function cannot score.
        if math.isnan(number_of(returned)):
            raise CallFailed(f"{evaluate.name} gave {returned!r}. Give a number, or a question.")
        return float(returned)

    async def _weigh(self, node: _TreeNode, rating: str | float, scope: Scope) -> _TreeNode:
        if rating == "":
            cue = _format_steps(node.steps) + _PROMPTS["weigh"]
            rating = await self.turn.chance(scope, cue, _PROMPTS["good"], _PROMPTS["bad"])
        elif isinstance(rating, str):
            rating = await self.turn.estimate(scope, rating)
        return replace(node, score=round(rating, 6))

    async def _call_function(self, scope: Scope, function: Code, node: _TreeNode) -> Any:
        """Call the user's function, even in a dry run, since it decides the size of the search."""
        return await call_guarded(scope, function.target, self.turn.question, list(node.steps))


def _read_solution(returned: Any) -> str | bool:
    """Read what `solved` returned. Anything but a truth value or None is the answer, even 0."""
    return (
        bool(returned)
        if returned is None or isinstance(returned, bool | np.bool_)
        else str(returned)
    )


def _format_steps(steps: Sequence[str]) -> str:
    lines = "".join(f"{number}. {step}\n" for number, step in enumerate(steps, 1))
    return _PROMPTS["so_far"].format(lines=lines) if lines else ""
