"""Training examples, and their formats for our trainer and for hosted tuning services.

An example is formatted by the code that formats real calls, so a model is tuned on exactly what it
will be sent.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from townhall.core.model import LABELS, Call, Message, Request, calls_to_json
from townhall.core.scope import seeded_random
from townhall.models.embedded.model import RUNTIME, as_text, chat_in
from townhall.models.remote import tooling, wire
from townhall.models.remote.providers import PROVIDERS


@dataclass(frozen=True)
class Example:
    """One request to a model, with the reply that it should give."""

    request: Request
    text: str = ""
    calls: tuple[Call, ...] = ()
    shares: tuple[float, ...] = ()
    """For `choose`: the probability that each option should get."""


Lesson = Sequence[Example]
"""Examples that begin alike, such as the calls of one conversation. They are taught together."""


@dataclass(frozen=True)
class FormattedExample:
    """An example in the form in which the embedded runtime sends it to the model."""

    messages: list[wire.Json]
    lead: str
    """The start of the reply, which is written for the model."""
    reply: str
    """What follows the lead."""
    stop: str
    """What ends the reply, if not the end of the turn."""
    shares: tuple[float, ...]


def format_example(example: Example) -> FormattedExample:
    """Format an example as the embedded runtime would."""
    request = example.request
    messages, lead = chat_in(wire.body_for(request, "", RUNTIME, frozenset()))
    reply = example.text.removeprefix(request.lead if lead else "")
    if request.tools:
        reply = calls_to_json(example.calls) if example.calls else tooling.spell_words(reply)
    stop = next(iter(request.stop), "") if lead else ""
    return FormattedExample(messages, lead, as_text(reply), stop, example.shares)


def chat_lines(lessons: Sequence[Lesson], seed: int) -> Iterator[str]:
    """Yield the lessons as lines of JSON in OpenAI's format for fine-tuning.

    A reply that is only context has a weight of 0. The format has no place for probabilities, so a
    letter is drawn from them.
    """
    for number, lesson in enumerate(lessons):
        rng = seeded_random(seed, "export", str(number))
        chats: list[wire.Json] = []
        for example in lesson:
            if example.shares:
                (letter,) = rng.choices(LABELS[: len(example.shares)], example.shares)
                example = replace(example, text=letter)
            chat = _format_chat(example)
            # A chat that continues the one before takes its place.
            before = chats[-1]["messages"] if chats else None
            if before and _strip_weights(chat["messages"][: len(before)]) == _strip_weights(before):
                chat["messages"][: len(before)] = chats.pop()["messages"]
            chats.append(chat)
        yield from (json.dumps(chat, ensure_ascii=False) + "\n" for chat in chats)


def _format_chat(example: Example) -> wire.Json:
    *earlier, last = example.request.messages
    last = replace(last, text=last.text + example.request.cue)
    reply = Message("assistant", example.text, calls=example.calls)
    whole = replace(example.request, messages=(*earlier, last, reply), cue="")
    body = wire.body_for(whole, "", PROVIDERS["openai"], frozenset())
    for message in body["messages"][:-1]:
        if message["role"] == "assistant":
            message["weight"] = 0
    for message in body["messages"]:
        for call in message.get("tool_calls", ()):
            call.pop("extra_content", None)  # It is for the teacher's provider alone.
    return {key: body[key] for key in ("messages", "tools") if key in body}


def _strip_weights(messages: Sequence[wire.Json]) -> list[wire.Json]:
    return [
        {key: value for key, value in message.items() if key != "weight"} for message in messages
    ]
