"""Whether tuning made a model better, on data that it was not shown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from townhall.analysis.contrasts import paired_lead
from townhall.analysis.scoring import Score, mean_over_questions
from townhall.analysis.shares import Array, IntervalEstimate, weighted_shares
from townhall.core.console import Console, duration
from townhall.core.events.base import Event
from townhall.core.events.teams import Posed, Scored
from townhall.core.text import count
from townhall.journal import Revision
from townhall.learning.charts import loss_chart
from townhall.learning.events import Contender, EvalStarted, Taught, Trained
from townhall.polling.events import Asked, Way
from townhall.reporting.findings import print_table
from townhall.reporting.report import Report
from townhall.reporting.roster import Roster
from townhall.reporting.spreadsheet import to_csv
from townhall.studies.backtest.report import UNIFORM, BacktestReport, Summary, score_rows

NAMES = {"tuned": "Tuned", "untuned": "Untuned", "plain": "Tuned plainly", "uniform": UNIFORM}
_RIVALS = {"untuned": "the untuned model", "plain": "plain tuning", "uniform": "a uniform guess"}
_MOST_SHOWN = 12


@dataclass(frozen=True)
class Lead:
    """How far the tuned model is ahead of a rival, on the same items."""

    ours: float
    theirs: float
    gain: IntervalEstimate
    items: int

    @property
    def verdict(self) -> str:
        return "better" if self.gain.low > 1e-9 else "worse" if self.gain.high < 0 else "no better"


class LearningReport(Report):
    page = "learning/report.html"
    page_helpers: ClassVar = {"loss_chart": loss_chart}
    file_names = ("card.md", "scores.csv")

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.people, self.traits = Roster(()), []
        self.taught, self.trained = revision.all(Taught), revision.all(Trained)
        self._sittings: dict[Contender, Revision] = {}
        events: list[Event] = []
        for event in revision.events:
            if isinstance(event, EvalStarted):
                events = []
                if event.contender:
                    self._sittings[event.contender] = replace(revision, events=events)
            events.append(event)

    @property
    def title(self) -> str:
        recipe, base = self.study["recipe"], self.study["base"]
        return f"{base.partition('/')[2]}, tuned: {recipe}" if base else f"Examples: {recipe}"

    @property
    def missing(self) -> int:
        return self.reasons.total()

    @cached_property
    def backtests(self) -> dict[Contender, BacktestReport]:
        """Only the untuned model may be softened."""
        reports = {}
        for name, sitting in self._sittings.items() if "backtest" in self.study else ():
            ways = {"ways": ["probabilities"]} if name == "tuned" else {}
            reports[name] = BacktestReport(replace(sitting, study=self.study["backtest"] | ways))
        return {name: it for name, it in reports.items() if it.questions}

    @cached_property
    def _by_question(self) -> dict[str, dict[str, Score]]:
        found: dict[str, dict[str, Score]] = {}
        for name, report in self.backtests.items():
            ids = [question.id for question in report.questions]
            found[name] = dict(zip(ids, report.scores[_nearest(report)], strict=True))
            found["uniform"] = dict(zip(ids, report.contenders[UNIFORM], strict=True))
        return {name: found[name] for name in NAMES if name in found}

    @cached_property
    def scores(self) -> dict[str, dict[str, dict[str, float]]]:
        """By measure, contender and item. The verdict rests on the first measure."""
        found: dict[str, dict[str, dict[str, float]]] = {}
        for name, scores in self._by_question.items():
            found.setdefault("Distance", {})[name] = {k: it.distance for k, it in scores.items()}
        for name, sitting in sorted(self._sittings.items(), key=lambda it: [*NAMES].index(it[0])):
            for it in (it for it in sitting.all(Scored) if it.score is not None):
                measure = it.design if self.study["recipe"] == "distill" else "Score"
                found.setdefault(measure, {}).setdefault(name, {})[it.task] = it.score or 0
        return found

    @cached_property
    def leads(self) -> dict[str, Lead]:
        scores, leads = next(iter(self.scores.values()), {}), {}
        for rival in _RIVALS if self.revision.complete and "tuned" in scores else ():
            theirs = scores.get(rival, {})
            if pairs := [(it, theirs[k]) for k, it in scores["tuned"].items() if k in theirs]:
                gaps = [ours - other for ours, other in pairs]
                gain = (
                    mean_over_questions([-it for it in gaps])
                    if self.backtests
                    else paired_lead(gaps)
                )
                mine, other = map(fmean, zip(*pairs, strict=True))
                leads[rival] = Lead(mine, other, gain, len(pairs))
        return leads

    @property
    def verdict(self) -> str:
        if not self.revision.complete:
            return "None yet: the work is not finished."
        if not any(it.examples for it in self.taught):
            remedy = "Give more tasks or attempts, or some easier tasks."
            return f"No model was made, for there was nothing to learn from. {remedy}"
        if not self.study["base"]:
            return "None: nothing was trained. Measure the hosted model on what was held out."
        if not self.leads:
            return "None: the models gave no answers that could be compared."
        parts = [f"{it.verdict} than {_RIVALS[rival]}" for rival, it in self.leads.items()]
        doubt = " The difference could be chance." * any("no " in it for it in parts)
        return f"On the held-out data, the tuned model is {', and '.join(parts)}.{doubt}"

    def findings(self) -> list[tuple[str, str]]:
        found, noun = [("Verdict", self.verdict)], "question" if self.backtests else "item"
        form = ".3f" if self.backtests else ".1%"
        for rival, it in self.leads.items():
            what = "A distance from the real shares of " * bool(self.backtests)
            lead, low, high = (
                f"{each:+.3f}" if self.backtests else f"{100 * each:+.1f}"
                for each in vars(it.gain).values()
            )
            words = f"{what}{it.ours:{form}} against {it.theirs:{form}} on {count(it.items, noun)}"
            words += f": a lead of {lead}{' points' * (not self.backtests)} ({low} to {high})."
            found.append((f"Against {_RIVALS[rival]}", words))
        if self.taught and not self.leads:
            last = self.taught[-1]
            found.append(("Examples", f"{last.examples:,}. {last.account}"))
        return found

    def table(self) -> list[list[str]]:
        if self.backtests:
            return list(score_rows(self._summaries))
        names = next(iter(self.scores.values()), {})
        cells = (
            [_mean([*it.get(name, {}).values()]) for it in self.scores.values()] for name in names
        )
        return [
            ["", *self.scores],
            *([NAMES[name], *row] for name, row in zip(names, cells, strict=True)),
        ]

    @cached_property
    def _summaries(self) -> dict[str, Summary]:
        return {NAMES[k]: Summary.of([*it.values()]) for k, it in self._by_question.items()}

    def shares(self) -> Iterator[tuple[Asked, dict[str, Array]]]:
        """Give each held-out question with its real shares, and each contender's."""
        tuned = self.backtests["tuned"]
        for asked in tuned.questions:
            rows = {"Real": tuned.truths[asked.id].real.shares}
            for name, it in self.backtests.items():
                rows |= (
                    {NAMES[name]: it.guess(asked, _nearest(it)).shares}
                    if asked in it.questions
                    else {}
                )
            yield asked, rows

    def samples(self) -> Iterator[tuple[Posed, dict[str, Scored]]]:
        """Give the first few held-out items, with what each contender made of them."""
        answers = {
            k: {it.task: it for it in sat.all(Scored)[::-1]} for k, sat in self._sittings.items()
        }
        for sitting in list(self._sittings.values())[:1]:
            for task in sitting.all(Posed)[:_MOST_SHOWN]:
                yield (
                    task,
                    {NAMES[k]: it[task.task] for k, it in answers.items() if task.task in it},
                )

    def method(self) -> list[tuple[str, str]]:
        study = self.study
        rows = [("Base model", f"{study['base']}. Its licence applies.")] * bool(study["base"])
        rows += [("Data", f"{study['data']}."), ("Held out", f"{study['held_out']}.")]
        for taught in self.taught:
            label = f"Round {taught.round}" if self.taught[1:] else "Examples"
            runs = (
                it for it in self.trained if (it.contender, it.round) == ("tuned", taught.round)
            )
            trained = "".join(map(_training, runs))
            rows.append((label, f"{count(taught.examples, 'example')}. {taught.account}{trained}"))
        if "plain" in self._sittings:
            rows.append(("Plain tuning", f"As many steps, on {study['control']}."))
        rule = ' It is "better" only if the 95% interval of its lead is above zero.'
        return rows + [("Measure", study["measure"] + rule)] * bool(study["base"])

    def details(self) -> dict[str, Any]:
        means = {
            k: {n: fmean(it.values()) for n, it in some.items()} for k, some in self.scores.items()
        }
        return {
            **{key: self.study[key] for key in ("recipe", "base", "data", "held_out")},
            "examples": self.taught[-1].examples if self.taught else 0,
            "conclusion": self.verdict,
            "scores": means,
            "leads": {
                rival: {"conclusion": it.verdict, "n": it.items, **it.gain.as_json("estimate")}
                for rival, it in self.leads.items()
            },
            **(
                {"backtest": {k: asdict(it) for k, it in self._summaries.items()}}
                if self.backtests
                else {}
            ),
            "training": [asdict(it) for it in self.trained],
        }

    def files(self) -> Iterator[str | None]:
        yield self._card() if self.trained else None
        rows = [
            (measure, name, item, round(score, 6))
            for measure, by_name in self.scores.items()
            for name, by_item in by_name.items()
            for item, score in by_item.items()
        ]
        yield to_csv([("measure", "model", "item", "value"), *rows]) if rows else None

    def _card(self) -> str:
        header, *rows = (f"| {' | '.join(row)} |" for row in self.table())
        table = "\n".join([header, "|---" * header.count(" |") + "|", *rows])
        findings, method = (
            "\n".join(f"- **{name}:** {_inert(text)}" for name, text in part)
            for part in (self.findings(), self.method())
        )
        front = f"---\nbase_model: {self.study['base']}\ntags: [gguf, lora, townhall]\n---"
        use = "Give this folder to Townhall's `--model`, or `model.gguf` to llama.cpp."
        parts = front, f"# {self.title}", findings, table, "## Method", method, use
        return "\n\n".join(parts) + "\n"

    def print_findings(self, out: Console) -> None:
        rows = self.table()
        if len(rows) > 1:
            print_table(out, rows)
        super().print_findings(out)


def _nearest(report: BacktestReport) -> Way:
    return min(report.by_way, key=lambda way: report.by_way[way].distance)


def _inert(text: str) -> str:
    """A title or a topic must not become a link or a tag."""
    return text.translate({ord(mark): f"\\{mark}" for mark in "\\<[`*"})


def _mean(scores: Sequence[float]) -> str:
    if not scores:
        return "–"
    (it,) = weighted_shares(np.array(scores)[:, None], np.ones(len(scores)))
    return f"{it.share:.1%} ({it.low:.0%} to {it.high:.0%})"


def _training(it: Trained) -> str:
    few = max(len(it.losses) // 10, 1)
    return (
        f" LoRA took {count(len(it.losses), 'step')} over {it.tokens:,} tokens, in "
        f"{duration(it.seconds)} ({it.device}). The loss went from {fmean(it.losses[:few]):.3f} to "
        f"{fmean(it.losses[-few:]):.3f}."
    )
