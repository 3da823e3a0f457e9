"""A survey's results: shares, breakdowns and what people wrote."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from townhall.analysis.gaps import FEWEST
from townhall.analysis.groups import NUMBER
from townhall.analysis.shares import effective_size
from townhall.core.events.common import Joined
from townhall.core.lazy import LazyList
from townhall.core.text import count, name_key
from townhall.journal import Revision
from townhall.polling.answers import Answers
from townhall.polling.events import Answered, Asked, Observed, PilotDesign, Skipped
from townhall.polling.report import PollReport, describe_verdict
from townhall.polling.tally import QuestionTally
from townhall.reporting.report import MOST_GROUPS, File, shown_traits
from townhall.studies.survey.calibration import add_best_estimates, find_unbalanced_groups
from townhall.studies.survey.crosstabs import Crosstab, crosstabs, mark_differences
from townhall.studies.survey.events import Coded
from townhall.studies.survey.open_answers import Cluster, group_by_theme
from townhall.trials.stored_scales import read_questions


class SurveyResults(PollReport):
    """Counts a survey's answers, for everyone and within groups. `SurveyReport` shows them."""

    file_names = ("answers.csv", "probabilities.csv")

    def __init__(self, revision: Revision, by: Sequence[str] = ()) -> None:
        super().__init__(revision)
        self.readings = {reading.asked.id: reading for reading in read_questions(revision)}
        self._asked = [reading.asked for reading in self.readings.values()]
        ids = self.people.ids
        self._rows = rows = {id_: row for row, id_ in enumerate(ids)}
        self._answers = {asked.id: Answers(asked, ids) for asked in self._asked}
        for answer in revision.each(Answered):
            self._answers[answer.question].add(rows[answer.person], answer)
        self._codes = {asked.id: dict[str, Coded]() for asked in self._asked}
        for code in revision.each(Coded):
            self._codes[code.question][code.person] = code
        self.skipped = Counter(skip.question for skip in revision.each(Skipped))
        closed = (
            Counter(answers.methods())
            for answers in self._answers.values()
            if answers.asked.options
        )
        self.methods = sum(closed, Counter[str | None]())
        self._weights = weights = np.array(self.people.weights)
        self.weighted = bool((weights != 1).any())

        real = {
            rows[observed.person]: observed
            for observed in revision.all(Observed)
            if observed.person in rows
        }
        self.pilot_design = design = next(iter(revision.all(PilotDesign)), None)
        if design:
            self._other_weights = np.array([design.weights[id_] for id_ in ids])
            self._real_weights, self.pilot_by_weight = self._other_weights, design.by_weight
            real = {
                row: observed for row, observed in real.items() if design.weights[observed.person]
            }
        else:
            self._other_weights, self._real_weights = weights, weights.copy()
            self._real_weights[list(real)] = [observed.weight for observed in real.values()]
            self.pilot_by_weight = bool((self._real_weights != weights).any())
        self._observed, self.pilot = np.isin(np.arange(len(ids)), list(real)), len(real)
        tallies = []
        for id_, answers in self._answers.items():
            real_answers = {
                row: observed.answers[id_]
                for row, observed in real.items()
                if observed.answers.get(id_)
            }
            tally = QuestionTally.of(
                answers, weights, real_answers, self._real_weights, self._other_weights
            )
            tallies.append(replace(tally, has_top=self.readings[id_].has_top))
        self.questions = add_best_estimates(tallies)

        self._tables: dict[str, dict[str, Crosstab]] = {}
        self.chosen = [self.trait(name) for name in by or self.study.get("by", ()) if self.people]
        self.by = self.chosen or self.grouping_traits()
        for asked in self._asked:
            mark_differences([self.breakdown(asked, trait) for trait in self.by])

    @property
    def title(self) -> str:
        single = len(self._asked) == 1
        return self.study.get("title") or (self._asked[0].text if single else "Survey")

    @property
    def missing(self) -> int:
        done = sum(tally.n for tally in self.questions) + self.skipped.total()
        return len(self.people) * len(self._asked) - done

    @property
    def effective_size(self) -> float:
        """How many equally weighted people would give shares that are as precise."""
        return effective_size(self._weights)

    @property
    def meaning(self) -> str:
        if not self.pilot:
            return "No real person answered, and ranges show simulation noise only."
        people = count(self.pilot, "real person", "real people")
        text = (
            f"Figures are corrected with the answers of {people}, and their ranges hold for real "
            "people only if that pilot is a random sample."
        )
        if any(not tally.calibrated and tally.asked.form != "open" for tally in self.questions):
            text += " Questions that the pilot did not answer are simulated only."
        return text

    @property
    def averaging(self) -> str:
        """A sentence on why a count of the answers gives other shares, if it does."""
        if self.methods.keys() <= {"sampled"}:
            return ""
        return "Shares average each person's chances, so a count of their answers will differ."

    @property
    def trust(self) -> str:
        """The model's verdict, in a sentence or two."""
        verdict = self.approach.verdict if self.approach else None
        text = describe_verdict(verdict)
        if self.approach and verdict and verdict.way != self.approach.way:
            text += " It was asked in another way there."
        return text

    @cached_property
    def pilot_warnings(self) -> list[str]:
        """A phrase for each of up to three groups whose share of the pilot is unlike the rest's."""
        if all(tally.asked.base for tally in self.questions if tally.calibrated):
            return []  # Only those who pass a filter are known, and they are meant to differ.
        rows = np.arange(len(self.people))
        groups = {
            (trait, label): np.isin(rows, members)
            for trait in self.traits
            if len(self.grouped(trait)) <= 3 * MOST_GROUPS
            for label, members in self.grouped(trait).items()
        }
        unbalanced = find_unbalanced_groups(
            groups, self._observed, self._other_weights, self._real_weights
        )
        return [
            f"{trait.replace('_', ' ')} is {label} for {ours:.0%} of the pilot "
            f"and {theirs:.0%} of the rest"
            for trait, label, ours, theirs in unbalanced[:3]
        ]

    def breakdown(self, asked: Asked, trait: str) -> Crosstab:
        """Return the answers to a question for each group of a trait."""
        if trait not in self._tables:
            counted = [tally for tally in self.questions if tally.asked.form != "open"]
            tables = crosstabs(counted, self.grouped(trait))
            self._tables[trait] = {
                tally.asked.id: table for tally, table in zip(counted, tables, strict=True)
            }
        return self._tables[trait].get(asked.id, {})

    def has_marks(self, asked: Asked) -> bool:
        """Return whether real answers show that any group differs on a question."""
        return any(
            segment.marks for trait in self.by for segment in self.breakdown(asked, trait).values()
        )

    def has_leans(self, asked: Asked) -> bool:
        """Return whether any group of simulated people leans away from the rest on a question."""
        return any(
            segment.leans for trait in self.by for segment in self.breakdown(asked, trait).values()
        )

    def has_small_groups(self, asked: Asked, most_groups: int) -> bool:
        """Return whether any of the first groups of a breakdown is too small to compare."""
        tallies = (
            segment.tally
            for trait in self.by
            for segment in list(self.breakdown(asked, trait).values())[:most_groups]
            if segment.tally.n or segment.tally.real_n
        )
        is_calibrated = any(tally.calibrated for tally in self.questions if tally.asked == asked)
        return any(
            tally.n < FEWEST or (is_calibrated and tally.real_n < FEWEST) for tally in tallies
        )

    def sketch(self, person: Joined) -> str:
        """Return a person's traits in one line. A value that is a number gets its trait's name."""
        words = (
            f"{trait.replace('_', ' ')} {text}" if NUMBER.fullmatch(text) else text
            for trait, text in shown_traits(person).items()
        )
        return " · ".join(words) or person.label

    def answers_to(self, asked: Asked) -> Sequence[tuple[Joined, Answered]]:
        """Return each person who answered a question, with their answer."""
        answers = self._answers[asked.id]
        return LazyList(lambda row: (self.people[row], answers.at(row)), answers.rows())

    def themes(self, asked: Asked) -> list[Cluster]:
        """Return the themes of the answers to an open question."""
        return self._themes.get(asked.id, [])

    @cached_property
    def _themes(self) -> dict[str, list[Cluster]]:
        coded = (asked for asked in self._asked if self._codes[asked.id])
        return {asked.id: self.themes_among(asked, self.answers_to(asked)) for asked in coded}

    def themes_among(
        self, asked: Asked, answers: Sequence[tuple[Joined, Answered]]
    ) -> list[Cluster]:
        """Return the themes of some of the answers to a question, once the run is complete."""
        return group_by_theme(answers, self._codes[asked.id]) if self.revision.complete else []

    def theme_of(self, answer: Answered) -> str:
        """Return the theme that an answer was assigned to, or nothing if it has none."""
        code = self._codes[answer.question].get(answer.person)
        return code.theme if code else ""

    def chosen_before(self, answer: Answered) -> list[str]:
        """Return the earlier choices that a person was reminded of, which a "Why?" refers to."""
        earlier = (self._answers[question].at(self._rows[answer.person]) for question in answer.saw)
        return [choice.text for choice in earlier if choice.probabilities]

    def finding(self, tally: QuestionTally) -> str:
        """Return the result of one question, in a sentence."""
        if not (themes := self.themes(tally.asked)):
            return tally.finding()
        top, coded = themes[0], sum(theme.count for theme in themes)
        return f"The commonest theme is “{top.title}”: {top.count:,} of {coded:,} answers."

    def findings(self) -> list[tuple[str, str]]:
        return [(tally.asked.heading, self.finding(tally)) for tally in self.questions]

    def measures(self) -> dict[str, float]:
        shares = {
            f"{tally.asked.id}, {option}: share": estimate.share
            for tally in self.questions
            for option, estimate in tally.shares.items()
        }
        numbers = (
            tally for tally in self.questions if tally.asked.form == "number" and tally.measures
        )
        return shares | {
            f"{tally.asked.id}: mean": tally.measures[0].estimate.share for tally in numbers
        }

    def details(self) -> dict[str, Any]:
        approach = asdict(self.approach) if self.approach else {}
        details = {"asking": approach.get("way"), "verdict": approach.get("verdict")}
        if self.pilot:
            drawn = "by weight" if self.pilot_by_weight else "evenly"
            details["pilot"] = {"n": self.pilot, "drawn": drawn, "warnings": self.pilot_warnings}
        return details | {
            "questions": {tally.asked.id: self._question_json(tally) for tally in self.questions}
        }

    def answer_rows(self) -> Iterator[list[object]]:
        """Yield the header of `answers.csv`, and then a row for each person."""
        weight = "survey weight" if "weight" in self.traits else "weight"
        coded = [asked.id for asked in self._asked if self._codes[asked.id]]
        ids = [*(asked.id for asked in self._asked), *(f"{id_} (theme)" for id_ in coded)]
        # A screener may ask for a trait that the table has too.
        asked_for = set(map(name_key, ids))
        traits = [
            f"{trait} (told)" if name_key(trait) in asked_for else trait for trait in self.traits
        ]
        columns: list[Sequence[object]] = [*self.people.columns.values()]
        if self.weighted:
            traits.append(weight)
            columns.append(self.people.weights)
        yield ["id", *traits, *ids]
        answers = [by_person.texts for by_person in self._answers.values()]
        for row, id_ in enumerate(self.people.ids):
            codes = (self._codes[question].get(id_) for question in coded)
            yield [
                id_,
                *[cells[row] for cells in columns],
                *[cells[row] or "" for cells in answers],
                *[code.theme if code else "" for code in codes],
            ]

    def probability_rows(self) -> Iterator[Sequence[object]]:
        """Yield the header of `probabilities.csv`, and a row for each person and option."""
        yield "id", "question", "option", "probability"
        for id_, answers in self._answers.items():
            options = answers.asked.options
            for row in answers.rows() if options else ():
                for option, chance in zip(options, answers.values[row].tolist(), strict=True):
                    yield self.people.ids[row], id_, option, chance

    def files(self) -> Iterator[File]:
        yield self.answer_rows()
        yield self.probability_rows()

    def _question_json(self, tally: QuestionTally) -> dict[str, Any]:
        asked = tally.asked
        result = {"text": asked.heading, "type": asked.form, "basis": tally.basis}
        extras: dict[str, Any] = tally.as_json()
        if asked.base or self.skipped[asked.id]:
            extras |= {"only_if": asked.base, "skipped": self.skipped[asked.id]}
        if tally.calibrated:
            extras["extra_respondents"] = tally.correction.extra_respondents().as_json("estimate")
        if asked.options:
            extras["methods"] = self._answers[asked.id].methods()
        if asked.form == "open":
            return result | extras | {"themes": [theme.as_json() for theme in self.themes(asked)]}
        extras["by"] = {
            trait: {
                label: segment.as_json() for label, segment in self.breakdown(asked, trait).items()
            }
            for trait in self.by
        }
        return result | extras
