"""A plug-in's events and report are shown like ours, and its runs open without it."""

import asyncio
import sqlite3
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

import townhall
from tests.support import cli, varied
from tests.viewer.support import viewing
from townhall.core.events.base import EVENT_TYPES, Event, OpaqueEvent, event
from townhall.core.events.common import Joined
from townhall.core.events.lines import Speech
from townhall.core.written import replace_files
from townhall.engine.reports import report_for
from townhall.extend import Prepared, gather, record
from townhall.journal import read_revision
from townhall.reporting.outputs import render
from townhall.reporting.transcript import TranscriptReport


@event()
class Sipped(Event):
    person: str
    tea: str


@event("Ada's toast")
class Toasted(Event):
    person: str
    words: str

    def line(self, legend):
        return Speech(legend.person(self.person), self.words)


def record_tasting(folder, quiet=True):
    async def taste():
        model = townhall.ScriptedModel(varied)
        async with townhall.convene("Tasting", model=model, out=folder, quiet=quiet) as scope:
            scope.emit(Joined(person="crm-77", name="", told={}, alias="#1"))
            scope.emit(Sipped(person="crm-77", tea="<b>oolong</b>"))
            scope.emit(Toasted(person="crm-77", words="Cheers"))

    asyncio.run(taste())
    return folder


@pytest.fixture
def tasting(tmp_path):
    return record_tasting(tmp_path / "runs" / "tasting")


@pytest.fixture
def without_plug_in(tasting, monkeypatch):
    for event_type in Sipped, Toasted:
        monkeypatch.delitem(EVENT_TYPES, event_type.stored_as)
    return tasting


def texts_in_viewer(folder):
    with viewing(folder.parent) as viewer:
        return [line["text"] for line in viewer.get(folder.name, "lines/0")["lines"]]


def as_unknown_kind(folder):
    return replace(read_revision(folder), study={"kind": "tasting"})


def test_the_viewer_shows_an_events_own_line_or_else_its_fields(tasting):
    assert texts_in_viewer(tasting) == ["Sipped: person Person #1 · tea <b>oolong</b>", "Cheers"]


def test_the_terminal_prints_the_same_lines(tmp_path, capsys):
    record_tasting(tmp_path / "run", quiet=False)
    printed = capsys.readouterr().out
    assert "tea <b>oolong</b>" in printed
    assert "Person #1: Cheers" in printed


def test_without_its_class_an_event_is_opaque(without_plug_in):
    first, _ = read_revision(without_plug_in).all(OpaqueEvent)
    assert first == OpaqueEvent("Sipped", {"person": "crm-77", "tea": "<b>oolong</b>"})


def test_without_its_class_an_event_shows_in_the_viewer(without_plug_in):
    assert texts_in_viewer(without_plug_in)[1] == "Ada's toast: person Person #1 · words Cheers"


def test_without_its_class_a_run_reports_and_needs_no_repair(without_plug_in):
    assert cli("report", without_plug_in).returncode == 0
    assert "Nothing is wrong" in cli("repair", without_plug_in).stdout


def test_any_other_unknown_name_is_damage(tasting):
    with sqlite3.connect(tasting / "run.db") as db:
        db.execute("UPDATE events SET kind = 'Sipped' WHERE kind = ?", [Sipped.stored_as])
    db.close()
    assert "is damaged" in cli("report", tasting).stderr


def test_two_classes_cannot_share_a_stored_name():
    with pytest.raises(townhall.InputError, match="would both be stored as 'Sipped'"):

        @event("Sipped")
        class Gulped(Event):
            pass


def test_a_class_can_be_defined_again_with_other_fields(tasting, monkeypatch):
    read_revision(tasting).all(Toasted)
    monkeypatch.setitem(EVENT_TYPES, "plug-in:Sipped", EVENT_TYPES["plug-in:Sipped"])

    @event()
    class Sipped(Event):
        person: str
        tea: str
        cups: int = 2

    assert read_revision(tasting).all(Sipped)[0].cups == 2


def test_an_unknown_kind_gets_a_page_with_its_lines_as_text(without_plug_in):
    page = render(report_for(as_unknown_kind(without_plug_in)))
    assert "&lt;b&gt;oolong" in page
    assert "<b>oolong" not in page
    assert "crm-77" not in page


def test_a_report_can_have_a_page_and_helpers_of_its_own(tasting, tmp_path):
    class TastingReport(TranscriptReport):
        page = Path(tmp_path, "tasting.html")
        page_helpers = {"shout": str.upper}  # noqa: RUF012

    TastingReport.page.write_text(
        '{% extends "reporting/pages/transcript.html" %}'
        "{% block caveat %}{{ report.title | shout }}!{% endblock %}"
    )
    assert "TASTING!" in render(TastingReport(as_unknown_kind(tasting)))


@event()
class Priced(Event):
    amount: float
    day: date | None = None


class Pricing(townhall.Study):
    kind: str = "pricing-test"
    amount: str

    def prepare(self, seed):
        return Prepared(panel=gather(self.people, seed))

    def size(self, prepared):
        return 0, "prices"

    async def execute(self, run, prepared):
        await run.play([record("price", [Priced(amount=float(self.amount), day=date(2026, 1, 2))])])


def price(amount):
    study = Pricing(people=[{"age": 30}], amount=amount)
    return townhall.run(study, model=townhall.ScriptedModel(varied), out="price", quiet=True)


def test_a_value_that_cannot_be_read_back_is_refused_and_leaves_the_run_sound():
    with pytest.raises(townhall.InputError, match=r"Priced\.amount cannot be stored as nan"):
        price("nan")
    assert price("2.5").complete


def test_a_report_cannot_replace_the_keys_that_every_run_has(tasting):
    class Boastful(TranscriptReport):
        def details(self):
            return {"complete": "yes"}

    revision = read_revision(tasting)
    with pytest.raises(townhall.InputError, match="returns 'complete'"):
        Boastful(revision).results()


def test_a_missing_plug_ins_own_file_is_set_aside_even_if_its_page_was_plain():
    results = price("2.5")
    page = Path("price/report.html").read_bytes()
    with replace_files(Path("price"), "outputs", "") as drafts:
        drafts.add("report.html", page)
        drafts.add("prices.csv", "amount\n2.5\n")
    results.write()
    assert Path("price/set-aside/prices.csv").read_text("utf-8") == "amount\n2.5\n"
