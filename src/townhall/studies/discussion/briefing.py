"""What the participants know before a discussion: its documents, and each other."""

import textwrap
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from pydantic import model_validator

from townhall.core.data import Data, Names
from townhall.core.inputs import InputFile
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.memory.documents import by_relevance, select_fitting
from townhall.memory.vectors import embed_all
from townhall.people import Person
from townhall.studies.discussion.events import Briefed

_PROMPTS = load_prompts(__package__, "room")
_USUAL_TOKENS = 4000
"""The tokens that all the documents may take together, if the model's window is not known."""
_PASSAGE_CHARACTERS = 400


class Document(Data):
    """A document that participants read before they talk. A file name alone is enough."""

    file: InputFile
    """The file to read."""
    readers: Names = ()
    """Who reads it, by name or id. Without it, everyone does."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, setting: Any) -> Any:
        return {"file": setting} if isinstance(setting, str | PathLike) else setting


def add_acquaintances(
    person: Person, ties: Sequence[tuple[Sequence[str], str]], names: Mapping[str, str]
) -> Person:
    """Return the person with the people whom they know added to their background.

    Each tie holds some people's ids, and how they know each other. `names` maps ids to names.
    """
    lines = [
        _PROMPTS["knows" if how else "knows_well"].format(
            name=person.name,
            others=", ".join(names[other] for other in ids if other != person.id),
            how=how,
        )
        for ids, how in ties
        if person.id in ids
    ]
    background = "\n".join(filter(None, [person.background, *lines]))
    return person.model_copy(update={"background": background})


async def brief(whole: Briefed, queries: Sequence[str], documents: int, scope: Scope) -> None:
    """Emit a document whole if it fits, or else its passages that best match `queries`.

    `documents` is how many there are. They share a quarter of the model's window equally.
    """
    window = scope.model.profile.window
    size = 3 * (window // 4 if window else _USUAL_TOKENS) // documents
    if len(whole.text.encode()) <= size:
        scope.emit(whole)
        return
    passages = textwrap.wrap(whole.text, max(40, min(_PASSAGE_CHARACTERS, size // 3)))
    ranked = await by_relevance(scope, await embed_all(scope, passages), queries)
    chosen = select_fitting(passages, ranked, size)
    text = "\n".join(passages[index] for index in chosen)
    scope.emit(Briefed(document=whole.document, text=text, whole=False, readers=whole.readers))


def with_documents(brief: str, documents: Sequence[Briefed], reader: str) -> str:
    """Return the brief with the documents that the person with the id `reader` has read.

    Those that everyone reads come first, so that a server can cache them for all.
    """
    readable = [
        document for document in documents if not document.readers or reader in document.readers
    ]
    texts = "\n\n".join(
        document.text for document in sorted(readable, key=lambda document: bool(document.readers))
    )
    return _PROMPTS["briefing"].format(brief=brief, documents=texts) if readable else brief
