"""A survey's or an experiment's bars, for any groups of people, with who is behind each."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from townhall.analysis.shares import Estimate
from townhall.core.events.common import Joined
from townhall.polling.events import Answered, Asked
from townhall.reporting.report import Groups, Report
from townhall.studies.experiment.report import ExperimentReport
from townhall.studies.experiment.segments import segments
from townhall.studies.survey.calibration import with_best
from townhall.studies.survey.crosstabs import FEWEST, Crosstab, Segment, crosstabs, mark
from townhall.studies.survey.report import SurveyReport, heading
from townhall.trials.comparison import Comparison
from townhall.viewer.library import Json, NotFound, Shown, key_of

EVERYONE = "all"
_MOST_GROUPS, _MOST_CHOICES, _MOST_MET = 12, 200, 20
"""Side by side; offered as a filter; and listed behind a bar."""


class Voice(NamedTuple):
    strength: float
    person: Joined
    answer: str
    quote: str = ""


def charts(run: Shown, by: str, trait: str = "", group: str = "") -> Json:
    """Break down `by` one trait's key, among those in a `group` of another's."""
    report = run.report()
    if not isinstance(report, SurveyReport | ExperimentReport):
        raise NotFound("Only a survey or an experiment has charts.")
    rows: Sequence[int] = range(len(report.people))
    if trait and not (rows := _grouped(report, trait).get(group, ())):
        raise NotFound("These people have no such group.")
    groups: Groups = {"": rows}
    if by != EVERYONE:
        kept = set(rows)
        groups = {k: own for k, at in _grouped(report, by).items() if (own := [*kept & set(at)])}
    largest = heapq.nlargest(_MOST_GROUPS, groups, key=lambda it: len(groups[it]))
    shown = {label: sorted(at) for label, at in groups.items() if label in largest}
    met: dict[str, Json] = {}
    if isinstance(report, SurveyReport):
        found = list(_questions(report, rows, shown, met, is_whole=not trait and by == EVERYONE))
    else:
        found = list(_comparisons(report, rows, shown, met))
    return {
        "traits": [
            {"key": key_of(it), "name": it, "groups": [*report.grouped(it)][:_MOST_CHOICES]}
            for it in report.traits
        ],
        "size": len(rows),
        "omitted": len(groups) - len(shown),
        "fewest": FEWEST,
        "caveat": f"{getattr(report, 'meaning', 'These people are simulated.')} {report.trust}",
        "charts": found,
        "people": met,
    }


def _grouped(report: Report, key: str) -> Groups:
    for trait in (it for it in report.traits if key_of(it) == key):
        return report.grouped(trait)
    raise NotFound("These people have no such trait.")


def _bar(label: str, it: Estimate, text: str, voices: list[Voice], met: dict[str, Json]) -> Json:
    """Those who are listed are added to `met`."""
    listed = heapq.nlargest(_MOST_MET, voices, key=lambda voice: voice.strength)
    for _, person, *_ in listed:
        met[key_of(person.person)] = {"name": person.label, "traits": person.told}
    return {
        "label": label,
        "text": text,
        "span": [round(each, 4) for each in (it.share, it.low, it.high)],
        "count": len(voices),
        "voices": [(key_of(each.person.person), each.answer, each.quote) for each in listed],
    }


def _crosstabs_among(
    report: SurveyReport, rows: Sequence[int], groups: Groups
) -> dict[str, Crosstab]:
    """Set each group against the rest of `rows`, the people whom the filter kept."""
    closed = [tally for tally in report.questions if tally.asked.form != "open"]
    if len(rows) < len(report.people):
        closed = with_best([tally.among(rows) for tally in closed], closed)
        place = {row: at for at, row in enumerate(rows)}
        groups = {label: [place[row] for row in own] for label, own in groups.items()}
    ids = [tally.asked.id for tally in closed]
    if "" in groups:  # No breakdown.
        return {id_: {"": Segment(tally, {})} for id_, tally in zip(ids, closed, strict=True)}
    return dict(zip(ids, crosstabs(closed, groups), strict=True))


def _questions(
    report: SurveyReport,
    rows: Sequence[int],
    groups: Groups,
    met: dict[str, Json],
    *,
    is_whole: bool,
) -> Iterator[Json]:
    tables = {} if is_whole else _crosstabs_among(report, rows, groups)
    reasons = {
        (person.person, answer.saw[-1]): answer.text
        for it in report.questions
        for person, answer in (report.answers_to(it.asked) if it.asked.form == "open" else ())
        if answer.saw
    }
    for whole in report.questions:
        asked, panels = whole.asked, []
        if asked.id not in tables:
            table = {
                k: Segment(whole if is_whole else whole.among(it), {}) for k, it in groups.items()
            }
        else:
            mark([table := tables[asked.id]])
        given = {person.person: answer for person, answer in report.answers_to(asked)}
        for label, segment in table.items():
            people = (report.people[at] for at in groups[label])
            answers = [(it, given[it.person]) for it in people if it.person in given]
            shares, sorted_into = _sorted(report, segment, answers)
            voices = defaultdict(list)
            for (person, answer), labels in zip(answers, sorted_into, strict=True):
                for it in labels:
                    reason = reasons.get((person.person, asked.id), "")
                    voices[it].append(_voice(asked, person, answer, it, reason))
            bars = [
                _bar(k, it, f"{it.share:.0%}", voices[k], met)
                | {"mark": segment.marks.get(("option", k), 0)}
                | {"lean": segment.leans.get(("option", k), 0)}
                for k, it in shares.items()
            ]
            unsorted = [Voice(0, person, it.text) for person, it in answers] * (not shares)
            written = _bar("", Estimate(1, 1, 1), "", unsorted, met) if unsorted else None
            figures = [
                f"{it.label} {it.spelled(it.estimate.share)}" for it in segment.tally.measures
            ]
            panels.append(
                {"label": label, "size": len(answers), "bars": bars, "written": written}
                | {"finding": " · ".join(figures)}
            )
        finding = report.finding(whole) if is_whole else ""
        yield {"title": heading(asked), "finding": finding, "scale": [0, 1], "panels": panels}


def _sorted(
    report: SurveyReport, segment: Segment, answers: Sequence[tuple[Joined, Answered]]
) -> tuple[Mapping[str, Estimate], Sequence[Sequence[str]]]:
    """Give a question's bars, and those that each answer belongs to."""
    tally, asked = segment.tally, segment.tally.asked
    if asked.form == "open":
        themes = report.themes_among(asked, answers)
        return {it.title: it.estimate for it in themes}, [
            [report.theme_of(it)] for _, it in answers
        ]
    if asked.form == "number":
        return (tally.bands(), [[it] for it in tally.band_labels()]) if answers else ({}, [])
    most = None if asked.form == "multi" else 1
    return tally.shares, [it.picked[:most] or [it.text] for _, it in answers]


def _voice(asked: Asked, person: Joined, answer: Answered, option: str, reason: str) -> Voice:
    if option not in asked.options:
        return Voice(0, person, answer.text, reason)
    chance = answer.probabilities[asked.options.index(option)]
    return Voice(chance, person, f"{answer.text} ({chance:.0%} likely)", reason)


def _comparisons(
    report: ExperimentReport, kept: Sequence[int], groups: Groups, met: dict[str, Json]
) -> Iterator[Json]:
    """Each group is set against the rest of `kept`, the people whom the filter kept."""
    kept_ids = {report.people.ids[at] for at in kept}
    ids = {label: {report.people.ids[at] for at in rows} for label, rows in groups.items()}
    quotes = {(it.person, id_): it.text for it in report.explained for id_ in it.thing}
    for whole in report.comparisons:
        table, panels = segments(whole.answers.among(kept_ids), {"": ids})[""], list[Json]()
        for label, segment in table.items():
            part = Comparison(whole.answers.among(ids[label]), whole.attribute)
            rows, bars = {it.offer.id: it for it in part.rows}, []
            order = whole.offered if whole.design == "price" else [it.offer for it in whole.rows]
            for row in (rows[it.id] for it in order if it.id in rows):
                id_, it = row.offer.id, row.share or row.score
                voices = [
                    Voice(liking, report.person[who], words, quotes.get((who, id_), ""))
                    for who, liking, words in _likings(part, id_)
                ]
                text = f"{it.share:.0%}" if row.share else part.amount(it.share)
                bar = _bar(row.offer.text or id_, it, text, voices, met)
                bars.append(bar | {"mark": 0, "lean": segment.leans.get(id_, 0)})
            panels.append(
                {"label": label, "size": segment.size, "bars": bars, "finding": part.verdict()}
            )
        reach = 1.6 * max([0.1, *(abs(it["span"][0]) for own in panels for it in own["bars"])])
        yield {
            "title": whole.attribute
            or ("Who would buy" if whole.design == "price" else whole.answers.plan.wordings[0]),
            "scale": [-reach, reach] if whole.answers.in_log_odds else [0, 1],
            "panels": panels,
        }


def _likings(comparison: Comparison, id_: str) -> Iterator[tuple[str, float, str]]:
    forms = {"price": "{:.0%} likely to buy", "monadic": "Rated it {:.0%}"}
    form = forms.get(comparison.design, "Picks it {:.0%} of the time")
    for who, own in zip(comparison.answers.ids, comparison.answers.own, strict=True):
        pairs = (
            pair for it in own if not it.worst for pair in zip(it.shown, it.values, strict=True)
        )
        if values := [value for thing, value in pairs if id_ in thing]:
            yield who, fmean(values), form.format(fmean(values))
