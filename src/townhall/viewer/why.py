"""What led to a line: the calls to the model since the line before, and what was recalled."""

from townhall.core.events.base import Event, line_types
from townhall.core.events.common import Called
from townhall.core.events.memory import Recalled, Remembered
from townhall.core.events.teams import Used
from townhall.core.model import calls_to_json
from townhall.core.text import one_line
from townhall.journal.reader import UNIT, EventReader, Exchange
from townhall.reporting.usage import describe_usage
from townhall.reporting.view import Json
from townhall.viewer.library import RunHandle
from townhall.viewer.transcript import legend_of, line_at, place_in

_MOST_CALLS, _LOOK_BACK = 40, 200


def explain_line(run: RunHandle, place_text: str) -> Json:
    """Return a line with the model calls, the memories and the probabilities behind it."""
    with run.open_reader() as reader:
        place = place_in(place_text)
        line = line_at(run, reader, place)
        ((_, event),) = reader.events(line_types(), place, place + 1)
        calls = _causes(reader, place, event)
        exchanges = [(called, reader.exchange(called)) for called in calls[-_MOST_CALLS:]]
        shown = [_call_json(called, exchange) for called, exchange in exchanges if exchange]
        prompts = [text for call in shown for _, text in call["messages"]]
        recalled = _recalled(reader, place, prompts)
        chances = legend_of(run, reader).chances(event)
    return {
        "line": line,
        "calls": shown,
        "more": len(calls[:-_MOST_CALLS]),
        "recalled": [{"kind": memory.kind, "text": memory.text} for memory in recalled],
        "counted": list(chances),
    }


def _causes(reader: EventReader, place: int, event: Event) -> list[Called]:
    """Return the model calls between the previous line of a unit and this one, oldest first."""
    calls: list[Called] = []
    kinds = (*line_types(), Called)
    for _, earlier in reader.events(kinds, place - place % UNIT, place, backwards=True):
        if isinstance(earlier, Called):
            if earlier.effect:
                calls.append(earlier)
        elif isinstance(earlier, Used) and isinstance(event, Used) and not calls:
            continue  # One reply may call several tools.
        elif not earlier.is_interim or type(earlier) is type(event):
            break
    return calls[::-1]


def _recalled(reader: EventReader, place: int, prompts: list[str]) -> list[Remembered]:
    """Return the recently recalled memories that appear in the prompts.

    People recall before a talk begins, so the events just before the line are not enough.
    """
    start = max(place - place % UNIT, place - _LOOK_BACK)
    recalls = (
        event for _, event in reader.events([Recalled], start, place) if isinstance(event, Recalled)
    )
    ids = {id_ for recall in recalls for id_ in recall.ids} - reader.deleted.keys()
    prompt_text = one_line(" ".join(prompts))
    by_text = {memory.text: memory for memory in reader.find(Remembered, "id", ids).values()}
    used = [memory for text, memory in by_text.items() if one_line(text)[:80] in prompt_text]
    return sorted(used, key=lambda memory: memory.time)


def _call_json(called: Called, exchange: Exchange) -> Json:
    form, result = exchange.form, exchange.result
    receipt = result.get("receipt", {})
    return {
        "path": " / ".join(called.path),
        "embeds": not exchange.messages,
        "messages": exchange.messages,
        "form": form,
        "reply": calls_to_json(exchange.calls) if exchange.calls else result.get("text", ""),
        "probabilities": exchange.probabilities,
        "finish": result.get("finish", "whole"),
        "retries": receipt.get("retries", []),
        "seconds": receipt.get("seconds", 0),
        "usage": describe_usage(called.usage).removeprefix("1 call, "),
    }
