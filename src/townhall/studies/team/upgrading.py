"""Work out, from an older journal's events, the records that protect a task against an edit.

Such a journal has no record of the calls to undeclared tools, and no history of a waiting chat.
Both are derived once, when this version first plays the folder.
"""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from townhall.core.events.common import Intervened
from townhall.core.events.lines import describe_call
from townhall.core.events.talk import Said
from townhall.core.events.teams import Responded, TaskDefined, TaskStarted, Used, Waiting
from townhall.core.run_context import BOOKKEEPING, RunContext
from townhall.core.text import digest
from townhall.journal import read_revision
from townhall.studies.team.ownership import OWNERS_KEY, owners_in_order

_KEY = digest("upgraded")


@dataclass
class EarlierAttempt:
    """What an older journal holds of one task."""

    calls: list[list[str]] = field(default_factory=list)
    """The tool and the words of each call that was made."""
    lines: list[dict[str, Any]] = field(default_factory=list)
    """What was said, if a chat was waiting for a person when the study was edited."""


async def upgrade(context: RunContext) -> None:
    """Add the records that an older journal lacks, unless that has been done."""
    if context.mode == "rehearsal" or context.stored(_KEY) is not None:
        return
    revision = read_revision(context.folder)
    if is_edited := revision.number > 1 and not revision.all(TaskStarted):
        revision = read_revision(context.folder, revision.number - 1)
    texts = {posed.task: posed.text for posed in revision.all(TaskDefined)}
    text_counts = Counter(texts.values())
    if revision.all(TaskStarted):
        owners = owners_in_order(list(texts.items()))
        await context.store(OWNERS_KEY, BOOKKEEPING, json.dumps(owners))
    answered = {response.id for response in revision.all(Responded)}
    for events in revision.units():
        if not (events and isinstance(began := events[0], TaskStarted)):
            continue
        attempt, lines = EarlierAttempt(), []
        for event in events:
            if isinstance(event, Used) and event.outcome in ("ok", "failed"):
                attempt.calls.append([event.tool, describe_call(event.tool, event.arguments)])
            elif isinstance(event, Said | Intervened):
                lines.append(asdict(event))
            elif isinstance(event, Waiting) and event.form == "reply":
                attempt.lines = lines if is_edited and event.id not in answered else []
        if attempt.calls or attempt.lines:
            text = texts[began.task]
            key = _attempt_key(text, began.design, began.task if text_counts[text] > 1 else "")
            await context.store(key, BOOKKEEPING, json.dumps(vars(attempt)))
    await context.store(_KEY, BOOKKEEPING, "")


def earlier_attempt(context: RunContext, text: str, design: str, task_id: str) -> EarlierAttempt:
    """Return what the older journal holds for the task with this text. Usually it is nothing."""
    stored = context.stored(_attempt_key(text, design, task_id))
    stored = stored or context.stored(_attempt_key(text, design, ""))
    return EarlierAttempt(**json.loads(stored or "{}"))


def _attempt_key(text: str, design: str, task_id: str) -> bytes:
    """The id is given only where several tasks have the text."""
    return digest("earlier attempt", text, design, task_id)
