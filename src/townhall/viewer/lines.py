"""Word each event that belongs in a transcript.

A line has a `kind`: a `heading`, a `note`, `speech`, or something `folded` behind its text.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from townhall.core.clock import format_time
from townhall.core.events.base import Event
from townhall.core.events.common import Intervened, Joined, Missed
from townhall.core.events.memory import Reasoned
from townhall.core.events.talk import Said, Theme, Thought
from townhall.core.events.teams import Began, Cited, Ended, Responded, Retrieved, Scored, Used
from townhall.core.text import shortened
from townhall.core.tool import spell
from townhall.journal.reader import EventReader
from townhall.learning.events import EvalStarted, Taught
from townhall.polling.events import Answered, Asked, Probed, Voted
from townhall.records.events import Extracted, Judged, Written
from townhall.reporting.reasoning import draw, is_chain
from townhall.society.events import Quizzed
from townhall.studies.character.events import Checked
from townhall.studies.discussion.events import Reviewed
from townhall.studies.feed.events import Browsed
from townhall.studies.feed.report import ACTS
from townhall.studies.survey.report import heading
from townhall.studies.town.events import Appointed, Intended, Met, Narrated, Noticed
from townhall.studies.usability.events import Finished, Stepped, Tried
from townhall.trials.events import Explained, Offered, Rated
from townhall.viewer.library import Json, key_of

_TALK = Said, Thought, Voted, Reviewed, Theme, Judged, Extracted, Written
_ANSWERS = Answered, Probed, Checked, Rated, Explained
_WORK = Used, Reasoned, Responded, Retrieved, Cited, Stepped, Missed
_LIFE = Intended, Appointed, Noticed, Browsed, Quizzed, Narrated
FRAMING = Began, Ended, Scored, Met, Intervened, Tried, Finished, EvalStarted, Taught
"""No call to a model led to these."""
KINDS = (*_TALK, *_ANSWERS, *_WORK, *_LIFE, *FRAMING)


class Legend:
    """What the ids in some events stand for. It looks each up once."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._found: dict[type, dict[str, Any]] = {Joined: {}, Asked: {}, Offered: {}}
        self._has_everyone = False

    def cover(self, tape: EventReader, events: Sequence[Event]) -> None:
        people = [it.person for it in events if isinstance(it, (*_ANSWERS, Tried))]
        people += [it.who for it in events if isinstance(it, Missed)]
        people += [it.author for it in events if isinstance(it, Written)]
        asked = (it.question for it in events if isinstance(it, Answered | Probed | Voted))
        things = [thing for it in events if isinstance(it, Rated) for thing in it.shown]
        things += [it.thing for it in events if isinstance(it, Explained)]
        self._find(tape, Joined, "person", people)
        self._find(tape, Asked, "id", asked)
        self._find(tape, Offered, "id", (it for thing in things for it in thing))

    def cover_everyone(self, tape: EventReader) -> None:
        """For a reader of the whole run, since each look-up goes through the people before it."""
        if self._has_everyone:
            return
        for _, it in tape.events([Joined]):
            assert isinstance(it, Joined)
            self._found[Joined].setdefault(it.person, it)
        self._has_everyone = True

    def _find(self, tape: EventReader, kind: Any, field: str, ids: Iterable[str]) -> None:
        wanted = {it for it in ids if it and it not in self._found[kind]}
        self._found[kind] |= tape.find(kind, field, wanted)

    def person(self, id_: str) -> Json:
        it = self._found[Joined].get(id_)
        return {"who": name_of(it), "person": key_of(id_)} if it else {"who": id_ or "Nobody"}

    def question(self, id_: str) -> str:
        return heading(it) if (it := self._found[Asked].get(id_)) else id_

    def options(self, id_: str) -> Sequence[str]:
        return it.options if (it := self._found[Asked].get(id_)) else ()

    def thing(self, ids: Sequence[str]) -> str:
        offers = ((id_, self._found[Offered].get(id_)) for id_ in ids)
        return ", ".join(it.text if it and it.text else id_ for id_, it in offers)

    def when(self, time: int) -> str:
        if self.kind == "town":
            return format_time(time)
        return f"round {time}" if time and self.kind in ("feed", "discussion") else ""


def name_of(person: Joined) -> str:
    return person.label


def line(place: int, event: Event, legend: Legend) -> Json | None:
    for word in _talk, _answer, _work, _life, _frame:
        if found := word(event, legend):
            found |= {"place": place, "why": not isinstance(event, FRAMING)}
            return {key: it for key, it in found.items() if it or key == "place"}
    return None


def words_in(line: Json) -> str:
    """Give what a search looks through."""
    parts = [part for pair in line.get("parts", ()) for part in pair]
    steps = [it["text"] for it in line.get("steps", ())]
    return " ".join([*(line.get(it, "") for it in ("who", "lead", "text")), *parts, *steps])


def _named(name: str) -> Json:
    return {"who": name, "person": key_of(name)}


def _speech(who: Json, text: str, lead: str = "", **more: object) -> Json:
    return {"kind": "speech", **who, "text": text, "lead": lead, **more}


def _note(text: str, tone: str = "") -> Json:
    return {"kind": "note", "text": text, "tone": tone}


def _folded(text: str, parts: Iterable[tuple[str, Any]], **more: object) -> Json:
    spelt = [(name, it if isinstance(it, str) else _json(it)) for name, it in parts]
    return {"kind": "folded", "text": text, "parts": spelt, **more}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _likeliest(chances: Iterable[tuple[str, float]]) -> str:
    return "{} ({:.0%})".format(*max(chances, key=lambda it: it[1], default=("Nothing", 0)))


def _talk(event: Event, legend: Legend) -> Json | None:
    match event:
        case Said(speaker=speaker, text=text):
            who = {"who": speaker} if event.role == "moderator" else _named(speaker)
            to = f"{'aside ' * event.aside}to {event.to}" if event.to else ""
            room = event.room if legend.kind == "team" else ""
            about = " · ".join(filter(None, [legend.when(event.time), to, room]))
            return _speech(who, text, about=about, figure=event.figure, editable=True)
        case Thought(thinker=thinker, text=text):
            return _speech(_named(thinker), text, about="thinks", tone="quiet")
        case Voted(voter=voter, question=question, when=when):
            vote = _likeliest(event.probabilities.items())
            return _note(f"{voter}, in private, {when}: {legend.question(question)} {vote}")
        case Reviewed(reviewer=reviewer, take=take, support=support):
            about = f"on draft {take}, {support:.0%} in favour"
            return _speech(_named(reviewer), event.remark, about=about)
        case Theme(title=title, summary=summary):
            return _note(f"Theme: {title}. {summary}")
        case Judged(claim=claim, probability=probability):
            return _note(f"Judged {probability:.0%} likely: {claim}")
        case Extracted(name=name, speaker=speaker, fields=fields):
            return _folded(f"Extracted: {name}" + f", of {speaker}" * bool(speaker), fields.items())
        case Written(fields=fields, author=author):
            gist = shortened(" · ".join(map(str, fields.values())), 120)
            writer = legend.person(author)["who"] if author else "The model"
            return _folded(f"{writer} wrote: {gist}", fields.items())
    return None


def _answer(event: Event, legend: Legend) -> Json | None:
    match event:
        case Answered(person=person, question=question, text=text):
            return _speech(legend.person(person), text, legend.question(question))
        # In a survey it only prepares the answer that follows, which is shown.
        case Probed(person=person, question=question) if legend.kind != "survey":
            chances = event.probabilities
            text = _likeliest(zip(legend.options(question), chances, strict=False))
            return _speech(legend.person(person), text, legend.question(question))
        case Checked(person=person, prompt=prompt, reply=reply):
            return _speech(legend.person(person), reply, prompt, about=event.test)
        case Rated(person=person, shown=[thing], values=[value]):
            return _speech(legend.person(person), f"{value:.0%}", legend.thing(thing))
        case Rated(person=person, shown=shown, values=values):
            things = [legend.thing(it) for it in shown]
            lead = f"{'Worst' if event.worst else 'Best'} of: {' / '.join(things)}"
            text = _likeliest(zip(things, values, strict=True))
            return _speech(legend.person(person), text, lead)
        case Explained(person=person, thing=thing, stance=stance, text=text):
            lead = f"{stance.capitalize()}: {legend.thing(thing)}"
            return _speech(legend.person(person), text, lead)
    return None


def _work(event: Event, legend: Legend) -> Json | None:
    match event:
        case Used(agent=agent, tool=tool, arguments=given, outcome=outcome):
            parts = [*given.items()] if isinstance(given, dict) else [("arguments", given)]
            text = f"{agent} called {shortened(spell(tool, given), 90)}"
            text += f" → {shortened(event.result, 60)}" if outcome == "ok" else f": {outcome}"
            text += f" (begun {event.tries} times; each may have taken effect)" * (event.tries > 1)
            return _folded(text, [*parts, ("Result", event.result)], tone="bad" * (outcome != "ok"))
        case Reasoned(agent=agent, strategy=strategy, summary=summary):
            text = f"{strategy.replace('_', ' ').capitalize()}: {agent} {summary}"
            drawing = None if is_chain(event) else asdict(draw(event))
            return _folded(text, (), steps=[*map(asdict, event.steps)], drawing=drawing)
        case Responded(who=who, text=text, tool=tool):
            source = "The study's default" if event.by_default else "A person"
            return _note(f"{source} answered {f'about {tool}' if tool else f'for {who}'}: {text}")
        case Retrieved(agent=agent, sources=sources):
            return _note(f"{agent} read {'; '.join(dict.fromkeys(sources))}.")
        case Cited(agent=agent, quote=quote, source=source):
            found = f"found in {source}" if source else "which is not in what it read"
            return _note(f"{agent} quoted “{quote}”, {found}.", "" if source else "bad")
        case Stepped(action=action, faults=faults):
            parts = [("Place", event.place), ("Thought", event.thought), ("Reply", event.reply)]
            parts += [("Fault", it.text) for it in faults]
            return _folded(action, (it for it in parts if it[1]), tone="bad" * bool(faults))
        case Missed(who=who, what=what, reason=reason):
            return _note(f"Nothing from {legend.person(who)['who']} for {what}. {reason}", "bad")
    return None


def _life(event: Event, legend: Legend) -> Json | None:
    match event:
        case Intended(person=person, stays=stays):
            parts = ((format_time(it.start), f"{it.doing} ({it.place})") for it in stays)
            return _folded(f"{person} planned the day", parts)
        case Appointed(person=person, place=place, at=at, going=going):
            decided = "decided to go" if going else "decided not to go"
            return _note(f"{person} {decided} to {place} at {format_time(at)}.")
        case Noticed(person=person, text=text):
            return _note(f"{person} noticed: {text}")
        case Browsed(person=person, act=act) if act in ("ignore", "share", "follow"):
            return _note(f"{person} saw a post by way of {event.posts[0][1]}, and {ACTS[act]}.")
        case Quizzed(person=person, news=news, answer=answer):
            return _speech(_named(person), answer, f"Asked at the end about: {news}")
        case Narrated(text=text):
            return _speech({"who": "Narrator"}, text)
    return None


def _frame(event: Event, legend: Legend) -> Json | None:
    match event:
        case Began(task=task, design=design):
            return {"kind": "heading", "text": f"Task {task} · {design}"}
        case Tried(task=task, person=person):
            return {"kind": "heading", "text": f"{legend.person(person)['who']} tries: {task}"}
        case Met(talked=True, time=time, place=place):
            return {"kind": "heading", "text": f"{format_time(time)} · {place}"}
        case EvalStarted(contender=contender):
            return {
                "kind": "heading",
                "text": f"Held out: {contender}" if contender else "Practice",
            }
        case Ended(room=room, detail=detail):
            return _note(f"{room or 'The team'} stopped. {detail}")
        case Scored(score=float(score), note=note):
            return _note(f"Scored {score:.0%}. {note}", "good" if score == 1 else "bad")
        case Finished(ending=ending):
            return _note(f"The try ended: {ending}.", "good" if ending == "done" else "")
        case Intervened():
            return _note(event.describe(), "marked")
        case Taught(account=account):
            return _note(account)
    return None
