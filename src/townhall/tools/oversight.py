"""Asking a person. An answer is an effect, so nobody is asked the same thing twice."""

import json
import re
from dataclasses import replace

from townhall.core.errors import Paused
from townhall.core.events import Responded, Waiting
from townhall.core.scope import Scope
from townhall.core.text import name_key
from townhall.core.users_code import without_keys

OVERSEER = "You"
"""Who is asked where the study names nobody."""
_YES = ("yes", "y", "approve", "approved", "true", "ok", "okay", "sure")
_POLITE = ("please", "thanks", "do", "it")
_NO = ("no", "n", "false")
MOST_ASKINGS = 5
"""Of one question whose answers cannot be used. A program might give the same one for ever."""


async def ask_person(scope: Scope, question: Waiting, default: str | None = None) -> str:
    """Give the answer. With nobody there and no `default`, raise `Paused`."""
    key = scope.key("person", question.who, question.text, question.options)
    question = replace(question, id=key.hex()[:8])
    if (stored := scope.venue.stored(key)) is not None:
        answer, by_default = json.loads(stored)
    elif scope.venue.mode == "rehearsal":
        return default or next(iter(question.options), "yes" * (question.form == "approval"))
    else:
        scope.play.emit(question)
        given = await scope.venue.ask(question, needed=default is None)
        if (answer := default if given is None else given) is None:
            raise Paused("A person's answer is needed.")
        scope.must_be_live()
        answer, by_default = without_keys(answer).strip(), given is None
        await scope.venue.store(key, scope.path, json.dumps([answer, by_default]))
    who, tool = question.who, question.tool
    scope.emit(Responded(id=question.id, who=who, text=answer, tool=tool, by_default=by_default))
    return str(answer)


def is_yes(answer: str) -> bool:
    words = _words(answer)
    return bool(words) and words[0] in _YES and set(words) <= {*_YES, *_POLITE}


def is_hedged(answer: str) -> bool:
    """Tell whether it is a yes with more to it, which may be a condition."""
    return not is_yes(answer) and any(it in _YES for it in _words(answer)[:1])


def _words(answer: str) -> list[str]:
    return re.sub(r"[,.!]", " ", answer.casefold()).replace("go ahead", "yes").split()


def is_no(answer: str) -> bool:
    """Tell whether it is a bare refusal, with no reason."""
    return name_key(answer) in _NO
