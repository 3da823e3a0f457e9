"""The report of `learn`: whether tuning made a model better on data that it was not shown."""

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
from townhall.core.events.teams import Scored, TaskDefined
from townhall.core.text import count
from townhall.journal import Revision
from townhall.learning.charts import loss_chart
from townhall.learning.events import Contender, EvalStarted, ExamplesBuilt, Trained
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
class TunedLead:
    """How far the tuned model is ahead of a rival, on the same items."""

    ours: float
    theirs: float
    gain: IntervalEstimate
    items: int

    @property
    def verdict(self) -> str:
        """Whether the tuned model is `better`, `worse` or `no better`, going by the interval."""
        if self.gain.low > 1e-9:
            return "better"
        return "worse" if self.gain.high < 0 else "no better"


class LearningReport(Report):
    """Compares a tuned model with its rivals, and describes how it was trained."""

    page = "learning/report.html"
    page_helpers: ClassVar = {"loss_chart": loss_chart}
    file_names = ("card.md", "scores.csv")

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.people, self.traits = Roster(()), []
        self.taught, self.trained = revision.all(ExamplesBuilt), revision.all(Trained)
        self._evaluations: dict[Contender, Revision] = {}
        events: list[Event] = []
        for event in revision.events:
            if isinstance(event, EvalStarted):
                events = []
                if event.contender:
                    self._evaluations[event.contender] = replace(revision, events=events)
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
        """Each model's backtest, if it was evaluated by one. The tuned model is never softened."""
        if "backtest" not in self.study:
            return {}
        reports = {}
        for name, evaluation in self._evaluations.items():
            ways = {"ways": ["probabilities"]} if name == "tuned" else {}
            reports[name] = BacktestReport(replace(evaluation, study=self.study["backtest"] | ways))
        return {name: report for name, report in reports.items() if report.questions}

    @cached_property
    def _by_question(self) -> dict[str, dict[str, Score]]:
        scores: dict[str, dict[str, Score]] = {}
        for name, report in self.backtests.items():
            ids = [question.id for question in report.questions]
            scores[name] = dict(zip(ids, report.scores[_closest_way(report)], strict=True))
            scores["uniform"] = dict(zip(ids, report.contenders[UNIFORM], strict=True))
        return {name: scores[name] for name in NAMES if name in scores}

    @cached_property
    def scores(self) -> dict[str, dict[str, dict[str, float]]]:
        """The scores by measure, contender and item. The verdict rests on the first measure."""
        by_measure: dict[str, dict[str, dict[str, float]]] = {}
        for name, by_question in self._by_question.items():
            distances = {question: score.distance for question, score in by_question.items()}
            by_measure.setdefault("Distance", {})[name] = distances
        for name in sorted(self._evaluations, key=list(NAMES).index):
            for scored in self._evaluations[name].all(Scored):
                if scored.score is None:
                    continue
                measure = scored.design if self.study["recipe"] == "distill" else "Score"
                by_task = by_measure.setdefault(measure, {}).setdefault(name, {})
                by_task[scored.task] = scored.score or 0
        return by_measure

    @cached_property
    def leads(self) -> dict[str, TunedLead]:
        """The tuned model's lead over each rival that was scored on some of the same items."""
        scores = next(iter(self.scores.values()), {})
        if not self.revision.complete or "tuned" not in scores:
            return {}
        ours, leads = scores["tuned"], {}
        for rival in _RIVALS:
            theirs = scores.get(rival, {})
            shared = [item for item in ours if item in theirs]
            if not shared:
                continue
            gaps = [ours[item] - theirs[item] for item in shared]
            if self.backtests:  # The score is a distance, so lower is better.
                gain = mean_over_questions([-gap for gap in gaps])
            else:
                gain = paired_lead(gaps)
            our_mean = fmean(ours[item] for item in shared)
            their_mean = fmean(theirs[item] for item in shared)
            leads[rival] = TunedLead(our_mean, their_mean, gain, len(shared))
        return leads

    @property
    def verdict(self) -> str:
        """Whether tuning helped, in a sentence or two."""
        if not self.revision.complete:
            return "None yet: the work is not finished."
        if not any(taught.examples for taught in self.taught):
            remedy = "Give more tasks or attempts, or some easier tasks."
            return f"No model was made, for there was nothing to learn from. {remedy}"
        if not self.study["base"]:
            return "None: nothing was trained. Measure the hosted model on what was held out."
        if not self.leads:
            return "None: the models gave no answers that could be compared."
        parts = [f"{lead.verdict} than {_RIVALS[rival]}" for rival, lead in self.leads.items()]
        is_unsure = any(lead.verdict == "no better" for lead in self.leads.values())
        doubt = " The difference could be chance." if is_unsure else ""
        return f"On the held-out data, the tuned model is {', and '.join(parts)}.{doubt}"

    def findings(self) -> list[tuple[str, str]]:
        findings = [("Verdict", self.verdict)]
        for rival, lead in self.leads.items():
            findings.append((f"Against {_RIVALS[rival]}", self._describe_lead(lead)))
        if self.taught and not self.leads:
            last = self.taught[-1]
            findings.append(("Examples", f"{last.examples:,}. {last.account}"))
        return findings

    def _describe_lead(self, lead: TunedLead) -> str:
        gain = lead.gain
        if self.backtests:
            return (
                f"A distance from the real shares of {lead.ours:.3f} against {lead.theirs:.3f} on "
                f"{count(lead.items, 'question')}: a lead of {gain.share:+.3f} "
                f"({gain.low:+.3f} to {gain.high:+.3f})."
            )
        return (
            f"{lead.ours:.1%} against {lead.theirs:.1%} on {count(lead.items, 'item')}: a lead of "
            f"{100 * gain.share:+.1f} points ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
        )

    def table(self) -> list[list[str]]:
        """Return a header, and then a row of formatted scores for each contender."""
        if self.backtests:
            return list(score_rows(self._summaries))
        rows = [["", *self.scores]]
        for name in next(iter(self.scores.values()), {}):
            by_measure = ([*by_name.get(name, {}).values()] for by_name in self.scores.values())
            rows.append([NAMES[name], *map(_format_mean, by_measure)])
        return rows

    @cached_property
    def _summaries(self) -> dict[str, Summary]:
        return {
            NAMES[name]: Summary.of([*scores.values()])
            for name, scores in self._by_question.items()
        }

    def shares(self) -> Iterator[tuple[Asked, dict[str, Array]]]:
        """Yield each held-out question with its real shares and each contender's."""
        tuned = self.backtests["tuned"]
        for asked in tuned.questions:
            rows = {"Real": tuned.truths[asked.id].real.shares}
            for name, backtest in self.backtests.items():
                if asked in backtest.questions:
                    rows[NAMES[name]] = backtest.guess(asked, _closest_way(backtest)).shares
            yield asked, rows

    def samples(self) -> Iterator[tuple[TaskDefined, dict[str, Scored]]]:
        """Yield the first few held-out tasks, each with every contender's first answer."""
        if not self._evaluations:
            return
        answers = {
            NAMES[name]: {scored.task: scored for scored in reversed(evaluation.all(Scored))}
            for name, evaluation in self._evaluations.items()
        }
        first = next(iter(self._evaluations.values()))
        for task in first.all(TaskDefined)[:_MOST_SHOWN]:
            id_ = task.task
            yield task, {name: by_task[id_] for name, by_task in answers.items() if id_ in by_task}

    def method(self) -> list[tuple[str, str]]:
        """Return the name and the text of each entry in the section on the method."""
        study = self.study
        rows = [("Base model", f"{study['base']}. Its licence applies.")] if study["base"] else []
        rows += [("Data", f"{study['data']}."), ("Held out", f"{study['held_out']}.")]
        for taught in self.taught:
            label = f"Round {taught.round}" if self.taught[1:] else "Examples"
            runs = (
                run for run in self.trained if (run.contender, run.round) == ("tuned", taught.round)
            )
            trained = "".join(map(_describe_training, runs))
            rows.append((label, f"{count(taught.examples, 'example')}. {taught.account}{trained}"))
        if "plain" in self._evaluations:
            rows.append(("Plain tuning", f"As many steps, on {study['control']}."))
        rule = ' It is "better" only if the 95% interval of its lead is above zero.'
        if study["base"]:
            rows.append(("Measure", study["measure"] + rule))
        return rows

    def details(self) -> dict[str, Any]:
        means = {
            measure: {name: fmean(by_item.values()) for name, by_item in by_name.items()}
            for measure, by_name in self.scores.items()
        }
        return {
            **{key: self.study[key] for key in ("recipe", "base", "data", "held_out")},
            "examples": self.taught[-1].examples if self.taught else 0,
            "conclusion": self.verdict,
            "scores": means,
            "leads": {
                rival: {
                    "conclusion": lead.verdict,
                    "n": lead.items,
                    **lead.gain.as_json("estimate"),
                }
                for rival, lead in self.leads.items()
            },
            **(
                {"backtest": {name: asdict(summary) for name, summary in self._summaries.items()}}
                if self.backtests
                else {}
            ),
            "training": [asdict(trained) for trained in self.trained],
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
        """Return the model card, as Markdown."""
        header, *rows = (f"| {' | '.join(row)} |" for row in self.table())
        table = "\n".join([header, "|---" * header.count(" |") + "|", *rows])
        findings, method = (
            "\n".join(f"- **{name}:** {_escape_markdown(text)}" for name, text in part)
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


def _closest_way(report: BacktestReport) -> Way:
    return min(report.by_way, key=lambda way: report.by_way[way].distance)


def _escape_markdown(text: str) -> str:
    """Escape text, so that a title or a topic does not become a link or a tag."""
    return text.translate({ord(mark): f"\\{mark}" for mark in "\\<[`*"})


def _format_mean(scores: Sequence[float]) -> str:
    if not scores:
        return "–"
    (mean,) = weighted_shares(np.array(scores)[:, None], np.ones(len(scores)))
    return f"{mean.share:.1%} ({mean.low:.0%} to {mean.high:.0%})"


def _describe_training(trained: Trained) -> str:
    tenth = max(len(trained.losses) // 10, 1)
    first, last = fmean(trained.losses[:tenth]), fmean(trained.losses[-tenth:])
    return (
        f" LoRA took {count(len(trained.losses), 'step')} over {trained.tokens:,} tokens, in "
        f"{duration(trained.seconds)} ({trained.device}). The loss went from {first:.3f} to "
        f"{last:.3f}."
    )
