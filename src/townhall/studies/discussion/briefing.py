"""What people know before they talk: documents, and each other."""

import textwrap
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from pydantic import model_validator

from townhall.core.data import Data, Names
from townhall.core.inputs import InputFile
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.memory.documents import by_relevance, fitting
from townhall.memory.vectors import embed_all
from townhall.people import Person
from townhall.studies.discussion.events import Briefed

_PROMPTS = load_prompts(__package__, "room")
_USUAL_TOKENS, _PASSAGE = 4000, 400
"""For all documents together where the window is not known; and a passage's characters."""


class Document(Data):
    file: InputFile
    readers: Names = ()
    """By name or id. Without it, everyone."""

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str | PathLike) else given


def acquainted(
    person: Person, ties: Sequence[tuple[Sequence[str], str]], names: Mapping[str, str]
) -> Person:
    """Tell someone whom they know. Each tie is some people's ids, and how they know each other."""
    lines = [
        _PROMPTS["knows" if how else "knows_well"].format(
            name=person.name, others=", ".join(names[it] for it in ids if it != person.id), how=how
        )
        for ids, how in ties
        if person.id in ids
    ]
    background = "\n".join(filter(None, [person.background, *lines]))
    return person.model_copy(update={"background": background})


async def brief(whole: Briefed, queries: Sequence[str], documents: int, scope: Scope) -> None:
    """Documents get a quarter of the window between them. Of a longer one, the best passages."""
    window = scope.model.profile.window
    size = 3 * (window // 4 if window else _USUAL_TOKENS) // documents
    if len(whole.text.encode()) <= size:
        scope.emit(whole)
        return
    passages = textwrap.wrap(whole.text, max(40, min(_PASSAGE, size // 3)))
    ranked = await by_relevance(scope, await embed_all(scope, passages), queries)
    chosen = fitting(passages, ranked, size)
    text = "\n".join(passages[at] for at in chosen)
    scope.emit(Briefed(document=whole.document, text=text, whole=False, readers=whole.readers))


def with_documents(brief: str, documents: Sequence[Briefed], reader: str) -> str:
    """Those that everyone has come first, so that a server reads them once."""
    own = [it for it in documents if not it.readers or reader in it.readers]
    texts = "\n\n".join(it.text for it in sorted(own, key=lambda it: bool(it.readers)))
    return _PROMPTS["briefing"].format(brief=brief, documents=texts) if own else brief
