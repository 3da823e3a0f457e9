"""Find the questions that a run has put to people and that still have no answer."""

from townhall.core.events.teams import Responded, Waiting
from townhall.journal import Revision


def find_unanswered(revision: Revision) -> list[Waiting]:
    """Return the questions for which the journal has no answer."""
    answered = {response.id for response in revision.all(Responded)}
    return [question for question in revision.all(Waiting) if question.id not in answered]
