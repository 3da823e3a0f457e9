"""Print a survey's results at the end of its run."""

from townhall.core.console import Console
from townhall.core.text import count
from townhall.polling.events import Asked
from townhall.polling.tally import QuestionTally
from townhall.studies.survey.results import SurveyResults

_MOST_LINES = 10


def print_results(results: SurveyResults, out: Console) -> None:
    """Print each question's shares, some written answers, and how far to trust them."""
    for tally in results.questions:
        out.print(f"\n{tally.asked.heading}", style="bold")
        _print_shares(results, tally, out)
        if tally.asked.form == "open":
            _print_written_answers(results, tally.asked, out)
        if tally.asked.form == "single":
            _print_breakdowns(results, tally.asked, out)
        worth = f" {tally.model_worth()}" if tally.calibrated else ""
        out.print(f"  {results.finding(tally)}{worth}", style="dim")
    if results.methods or results.pilot:
        caveats = results.averaging, results.meaning, results.trust
        out.print("\n" + " ".join(filter(None, caveats)), style="dim")
    for warning in results.pilot_warnings:
        out.print(f"The pilot does not look random: {warning}.", style="bold")


def _print_shares(results: SurveyResults, tally: QuestionTally, out: Console) -> None:
    shares = tally.shares or {theme.title: theme.estimate for theme in results.themes(tally.asked)}
    width = min(max(map(len, shares), default=0), 40)
    block = "█" if out.encoding.startswith("utf") else "#"
    for option, estimate in shares.items():
        bar = block * round(20 * estimate.share)
        interval = f"({estimate.low:.0%} to {estimate.high:.0%})"
        out.print(f"  {option:{width}}  {estimate.share:4.0%} {interval:14} {bar}".rstrip())


def _print_written_answers(results: SurveyResults, asked: Asked, out: Console) -> None:
    written = results.answers_to(asked)
    for person, answer in written[:_MOST_LINES]:
        who = [person.label, *results.chosen_before(answer)[-1:]]
        out.print(f"  {', '.join(who)}: {answer.text}")
    if len(written) > _MOST_LINES:
        out.print(f"  And {len(written) - _MOST_LINES:,} more, in answers.csv.", style="dim")


def _print_breakdowns(results: SurveyResults, asked: Asked, out: Console) -> None:
    for trait in results.chosen:
        for label, group in [*results.breakdown(asked, trait).items()][:_MOST_LINES]:
            if group.tally.n:
                option, top = max(group.tally.shares.items(), key=lambda pair: pair[1].share)
                size = count(group.tally.n, "person", "people")
                out.print(f"  By {trait}, {label} ({size}): most often {option}, {top.share:.0%}")
