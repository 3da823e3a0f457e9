"""Work out, from an older journal's events, the records that protect a task against an edit.

Such a journal has no record of the calls to undeclared tools, and no history of a waiting chat.
Both are derived once, when this version first plays the folder.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.core.events.teams import Began, Posed, Responded, Used, Waiting
from townhall.core.run_context import BOOKKEEPING, RunContext
from townhall.core.text import digest
from townhall.core.tool import spell
from townhall.journal import read_revision

_KEY = digest("upgraded")


@dataclass
class EarlierAttempt:
    calls: list[list[str]] = field(default_factory=list)
    """The tool and the words of each call that was made."""
    lines: list[dict[str, Any]] = field(default_factory=list)
    """What was said, if a chat was waiting for a person when the study was edited."""


async def upgrade(venue: RunContext) -> None:
    if venue.mode == "rehearsal" or venue.stored(_KEY) is not None:
        return
    revision = read_revision(venue.folder)
    if is_edited := revision.number > 1 and not revision.all(Began):
        revision = read_revision(venue.folder, revision.number - 1)
    texts = {posed.task: posed.text for posed in revision.all(Posed)}
    answered = {response.id for response in revision.all(Responded)}
    for events in revision.units():
        if not (events and isinstance(began := events[0], Began)):
            continue
        attempt, lines = EarlierAttempt(), []
        for event in events:
            if isinstance(event, Used) and event.outcome in ("ok", "failed"):
                attempt.calls.append([event.tool, spell(event.tool, event.arguments)])
            elif isinstance(event, Said | Intervened):
                lines.append(asdict(event))
            elif isinstance(event, Waiting) and event.form == "reply":
                attempt.lines = lines if is_edited and event.id not in answered else []
        if attempt.calls or attempt.lines:
            key = _attempt_key(texts[began.task], began.design)
            await venue.store(key, BOOKKEEPING, json.dumps(vars(attempt)))
    await venue.store(_KEY, BOOKKEEPING, "")


def earlier_attempt(venue: RunContext, task: str, design: str) -> EarlierAttempt:
    """Return what the older journal holds for the task with this text. Usually it is nothing."""
    return EarlierAttempt(**json.loads(venue.stored(_attempt_key(task, design)) or "{}"))


def _attempt_key(task: str, design: str) -> bytes:
    return digest("earlier attempt", task, design)
