"""Rebuild someone who answered questions or judged things, so that they can be interviewed."""

from collections.abc import Iterator

from townhall.agents import Actor
from townhall.engine.restoring import restore_speaker
from townhall.journal import Revision
from townhall.people import Person
from townhall.polling.events import Answered, Asked
from townhall.trials.events import Explained, Offered

_WHAT_OF = "What do you think of this? {}"


def restore_respondent(person: Person, past: Revision) -> Actor:
    """Return an actor who remembers the person's answers, reasons and conversation."""
    return restore_speaker(person, past, _exchanges(person, past))


def _exchanges(person: Person, past: Revision) -> Iterator[tuple[str, str]]:
    questions = {asked.id: asked for asked in past.all(Asked)}
    things = {offered.id: offered.text for offered in past.all(Offered)}
    for event in past.events:
        if isinstance(event, Answered) and event.person == person.id:
            yield questions[event.question].heading, event.text
        elif isinstance(event, Explained) and event.person == person.id:
            yield _WHAT_OF.format(", ".join(things[id_] for id_ in event.thing)), event.text
