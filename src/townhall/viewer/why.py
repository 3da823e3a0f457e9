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
from townhall.viewer.library import Shown
from townhall.viewer.transcript import legend_of, line_at, place_in

_MOST_CALLS, _LOOK_BACK = 40, 200


def why(run: Shown, which: str) -> Json:
    with run.tape() as tape:
        found = line_at(run, tape, place := place_in(which))
        ((_, event),) = tape.events(line_types(), place, place + 1)
        calls = _causes(tape, place, event)
        told = [_call(it, made) for it in calls[-_MOST_CALLS:] if (made := tape.exchange(it))]
        recalled = _recalled(tape, place, [text for it in told for _, text in it["messages"]])
        chances = legend_of(run, tape).chances(event)
    return {
        "line": found,
        "calls": told,
        "more": len(calls[:-_MOST_CALLS]),
        "recalled": [{"kind": it.kind, "text": it.text} for it in recalled],
        "counted": list(chances),
    }


def _causes(tape: EventReader, place: int, event: Event) -> list[Called]:
    calls, kinds = list[Called](), (*line_types(), Called)
    for _, it in tape.events(kinds, place - place % UNIT, place, backwards=True):
        if isinstance(it, Called):
            calls += [it] * bool(it.effect)
        elif isinstance(it, Used) and isinstance(event, Used) and not calls:
            continue  # One reply may call several tools.
        elif not it.is_interim or type(it) is type(event):
            break
    return calls[::-1]


def _recalled(tape: EventReader, place: int, prompts: list[str]) -> list[Remembered]:
    """People recall before a talk begins, so go by which of the latest are in the prompts."""
    start = max(place - place % UNIT, place - _LOOK_BACK)
    recalls = (it for _, it in tape.events([Recalled], start, place) if isinstance(it, Recalled))
    ids = {id_ for it in recalls for id_ in it.ids} - tape.deleted.keys()
    read = one_line(" ".join(prompts))
    found = {it.text: it for it in tape.find(Remembered, "id", ids).values()}.values()
    return sorted((it for it in found if one_line(it.text)[:80] in read), key=lambda it: it.time)


def _call(called: Called, exchange: Exchange) -> Json:
    form, result = exchange.form, exchange.result
    receipt = result.get("receipt", {})
    return {
        "path": " / ".join(called.path),
        "embeds": not exchange.messages,
        "messages": exchange.messages,
        "form": form,
        "reply": calls_to_json(exchange.calls) if exchange.calls else result.get("text", ""),
        "probabilities": exchange.chances,
        "finish": result.get("finish", "whole"),
        "retries": receipt.get("retries", []),
        "seconds": receipt.get("seconds", 0),
        "usage": describe_usage(called.usage).removeprefix("1 call, "),
    }
