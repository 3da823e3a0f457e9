"""Ask a person for words, or for a decision on a call. Nobody is asked the same thing twice."""

import copy
import json
import re
import unicodedata
from dataclasses import asdict, replace
from typing import Any

from townhall.core.approvals import Decision, parse_arguments
from townhall.core.errors import InputError, Paused
from townhall.core.events.teams import Responded, Waiting
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import DELETED, name_key
from townhall.core.tool import Arguments, Tool, ToolError
from townhall.core.users_code import without_keys
from townhall.journal import former_keys
from townhall.tools.task_state import get_task_state

_SAYS = load_prompts(__package__, "calling")
OVERSEER = "You"
"""Who is asked where the study names nobody."""
NEEDS_A_PERSON = "A person's answer is needed."
_YES = ("yes", "y", "approve", "approved", "true", "ok", "okay", "sure")
_POLITE = ("please", "thanks", "do", "it")
_NO = ("no", "n", "false")
MOST_ASKINGS = 5
"""How often a question is put while its answers cannot be used.

A program might give the same one for ever.
"""


async def ask_person(scope: Scope, question: Waiting, default: str | None = None) -> str:
    """Return a person's words. With nobody there and no `default`, raise `Paused`."""
    return str(await _ask(scope, question, default))


async def ask_approval(
    scope: Scope, text: str, tool: Tool, arguments: Arguments
) -> Decision | None:
    """Ask whether a call may be made. Return None if no usable answer was given."""
    asked = text
    for _ in range(MOST_ASKINGS):
        scope /= "approval"
        answer = await _ask(scope, _approval_request(asked, tool, arguments), tool.default)
        try:
            if (decision := _decision_in(answer, arguments)) is None:
                asked = f"{_SAYS['hedged']}\n{text}"
                continue
            if decision.arguments is not None:
                tool.check(decision.arguments)
            return decision
        except (ValueError, ToolError) as error:
            asked = f"{_SAYS['bad_edit'].format(error=error)}\n{text}"
    return None


def was_asked_to_approve(scope: Scope, text: str, tool: Tool) -> bool:
    """Tell whether the journal has an answer to the request for approval with this text."""
    key = _answer_key(scope / "approval", _approval_request(text, tool, {}))
    return scope.context.stored(key) is not None


async def ask_to_repeat(scope: Scope, text: str, tool: Tool, arguments: Arguments) -> bool:
    """Ask whether to make a call that may have taken effect already. It cannot be changed."""
    question = replace(_approval_request(text, tool, arguments), repeats=True)
    answer = await _ask(scope, question, None)
    return answer == Decision(approved=True) if isinstance(answer, Decision) else is_yes(answer)


def _approval_request(text: str, tool: Tool, arguments: Arguments) -> Waiting:
    return Waiting(
        id="",
        who=OVERSEER,
        text=escape_invisible(text),
        form="approval",
        tool=tool.name,
        arguments=copy.deepcopy(arguments),  # Whoever is shown them cannot change the call's own.
    )


def escape_invisible(text: str) -> str:
    """Write characters that would hide or reorder part of a call as JSON escapes."""
    return "".join(
        json.dumps(char)[1:-1]
        if char != "\n" and unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        else char
        for char in text
    )


def _answer_key(scope: Scope, question: Waiting) -> bytes:
    return get_task_state(scope).key(scope, "person", question.who, question.text, question.options)


async def _ask(scope: Scope, question: Waiting, default: str | None) -> str | Decision:
    """Return the journaled answer to a question, or else ask it and journal the answer."""
    key = _answer_key(scope, question)
    if DELETED in question.text:
        plays = get_task_state(scope).earlier_plays()
        key = await former_keys.question_key(scope, question.who, key, plays)
    question = replace(question, id=key.hex()[:8])
    if (stored := scope.context.stored(key)) is None:
        if scope.context.mode == "rehearsal":
            filler = "yes" if question.form == "approval" else ""
            return default or next(iter(question.options), filler)
        stored = await _ask_now(scope, question, default)
        await scope.context.store(key, scope.path, stored)
    answer, by_default = json.loads(stored)
    if isinstance(answer, dict):
        answer = Decision(**answer)
    who, tool = question.who, question.tool
    scope.emit(
        Responded(id=question.id, who=who, text=str(answer), tool=tool, by_default=by_default)
    )
    return answer if isinstance(answer, Decision) else str(answer)


async def _ask_now(scope: Scope, question: Waiting, default: str | None) -> str:
    """Put a question to a person, and return the answer as the journal stores it."""
    history = get_task_state(scope).history if question.form == "reply" else None
    if history and default is None:
        await history.save()
    scope.play.emit(question)
    reply = await scope.context.ask(question, needed=default is None)
    if (answer := default if reply is None else reply) is None:
        raise Paused(NEEDS_A_PERSON)
    scope.must_be_live()
    if history and reply is not None:
        await history.save()
    if question.form == "approval" and isinstance(answer, str):
        answer = _typed_arguments(answer) or answer
    stored: Any = answer.strip() if isinstance(answer, str) else asdict(answer)
    return json.dumps([_without_keys(stored), reply is None])


def _without_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_keys(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_keys(item) for item in value]
    return without_keys(value) if isinstance(value, str) else value


def _typed_arguments(text: str) -> Decision | None:
    try:
        return Decision(approved=True, arguments=parse_arguments(text))
    except InputError:
        return None


def _decision_in(answer: str | Decision, shown: Arguments) -> Decision | None:
    """Read what was typed at an approval's own prompt, or its `default`.

    Return None for a yes with more to it, which may be a condition. Raise ValueError for bad JSON.
    """
    if isinstance(answer, Decision):
        return answer
    if is_yes(answer):
        return Decision(approved=True)
    if any(word in _YES for word in _words(answer)[:1]):
        return None
    if answer.startswith("{"):
        # Valid JSON is journaled as text only in old runs, whose call was made with this merge.
        return Decision(approved=True, arguments=shown | json.loads(answer))
    return Decision(approved=False, reason="" if name_key(answer) in _NO else answer)


def is_yes(answer: str) -> bool:
    """Tell whether an answer says yes and nothing more."""
    words = _words(answer)
    return bool(words) and words[0] in _YES and set(words) <= {*_YES, *_POLITE}


def _words(answer: str) -> list[str]:
    return re.sub(r"[,.!]", " ", answer.casefold()).replace("go ahead", "yes").split()
