"""What a run is, how far it has got, what it cost and what it found."""

import json
from dataclasses import asdict, replace

from townhall.core.console import duration
from townhall.core.errors import InputError
from townhall.core.events.teams import Responded, Waiting
from townhall.core.text import count, shortened
from townhall.engine.kinds import find_kind
from townhall.journal.inbox import is_asked_to_stop, read_answer
from townhall.journal.progress import read_progress
from townhall.journal.reader import EventReader
from townhall.journal.schema import FILE
from townhall.reporting.effects import figure_of
from townhall.reporting.outputs import own_files, render
from townhall.reporting.report import model_of
from townhall.reporting.spreadsheet import to_csv
from townhall.reporting.usage import describe_usage, dollars
from townhall.reporting.view import Json, NotFound
from townhall.reporting.waiting import unanswered
from townhall.tools.oversight import escape_invisible
from townhall.viewer.library import Shown

_LARGE = 20 << 20
"""Bytes. A larger journal opens at its transcript, since anything else reads all of it."""


def head(run: Shown) -> Json:
    stamp, pulse = run.stamp(), None if run.number else read_progress(run.folder)
    with run.tape() as tape:
        revision, study = tape.head, tape.head.study
    kind = find_kind(study["kind"])
    waiting = waiting_in(run)
    state = "running" if pulse else "complete" if revision.complete else "stopped"
    left = pulse and pulse.seconds_left
    return {
        "key": run.key,
        "name": run.name,
        "title": shortened(study.get("title") or study.get("topic") or run.name, 200),
        "kind": study["kind"],
        "model": model_of(revision),
        "started": revision.started,
        "revision": revision.number,
        "stamp": stamp,
        "state": "waiting" if waiting else state,
        "running": bool(pulse),
        "stopping": bool(pulse) and is_asked_to_stop(run.folder),
        "problem": "" if pulse else revision.problem,
        "progress": pulse and asdict(pulse) | {"left": duration(left) if left else ""},
        "waiting": [_shown(question) for question in waiting[:20]],
        "forks": [
            {it: fork[it] for it in ("parent", "at", "changes")} for fork in study.get("forks", ())
        ],
        "large": (run.folder / FILE).stat().st_size > _LARGE,
        "repeatable": bool(kind.study) and not run.number,
        "interviews": bool(kind.restore_actor) and not run.number,
        "first_tab": kind.report.view.first_tab,
        "map": kind.report.view.map,
    }


def waiting_in(run: Shown) -> list[Waiting]:
    return [question for question in run.read(_asked) if read_answer(run.folder, question) is None]


def _shown(question: Waiting) -> Json:
    """The page edits the arguments as text, since JavaScript would round a long number."""
    arguments = json.dumps(question.arguments, ensure_ascii=False, indent=2)
    return asdict(question) | {"arguments_text": escape_invisible(arguments)}


def _asked(tape: EventReader) -> list[Waiting]:
    if tape.head.complete or not find_kind(tape.head.study["kind"]).report.view.may_wait:
        return []
    events = [it for _, it in tape.events([Waiting, Responded])]
    return unanswered(replace(tape.head, events=events))


def cost(run: Shown) -> Json:
    usage = run.read(EventReader.usage)
    price = "price unknown" if usage.cost is None else dollars(usage.cost)
    brief = count(usage.calls, "call") + f", {price}" * bool(usage.calls)
    return {"brief": brief, "whole": describe_usage(usage)}


def row(run: Shown) -> Json:
    """One run that cannot be read must not hide the others."""
    try:
        return head(run)
    except InputError as error:
        return unbegun(run, "unreadable", str(error))


def unbegun(run: Shown, state: str, problem: str) -> Json:
    return {"key": run.key, "name": run.name, "title": run.name, "state": state, "problem": problem}


def summary(run: Shown) -> Json:
    report = run.report()
    trust = report.meaning, report.trust
    return {
        "findings": report.findings(),
        "caveat": " ".join([f"All of this is simulated by {report.model}.", *trust]).strip(),
        "measures": {name: figure_of(name, it) for name, it in report.measures().items()},
        "interventions": report.interventions,
        "missing": [f"{times:,} × {reason}" for reason, times in report.reasons.items()],
        "files": list(own_files(report)),
    }


def file(run: Shown, name: str) -> Json:
    """These are made from the journal, and not read from the folder."""
    if name == "report.html":
        return {"text": render(run.report())}
    if (content := own_files(run.report()).get(name)) is None:
        raise NotFound("This run has no such file.")
    return {"text": content if isinstance(content, str) else to_csv(content)}
