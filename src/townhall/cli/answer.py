from pathlib import Path
from typing import Annotated

import typer


def answer(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    text: Annotated[
        str | None, typer.Argument(help="Leave it out to see what the run is waiting for.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="ID", help="Which question, if there are several.")
    ] = None,
) -> None:
    """Answer a run that is waiting for a person.

    To a request for approval say yes, no, a reason for refusing, or the arguments to change as
    JSON.
    """
    from townhall.api.results import Results
    from townhall.reports.terminal import waiting_lines

    results = Results(run)
    if text is None:
        print("\n".join(waiting_lines(results.waiting, run)) or "The run is waiting for nobody.")
        return
    results.answer(text, to=to)
    print("Answered. Unless the run is still going, its command continues it.")
