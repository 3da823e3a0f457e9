"""The `repair` command: rescue what is left of a damaged journal."""

from townhall.cli.options import RunFolder


def repair(run: RunFolder) -> None:
    """Keep all that can be read of a damaged journal, so that its run can go on."""
    from townhall.core.files import folder_of
    from townhall.core.text import count
    from townhall.journal import repair as journal

    outcome = journal.repair(folder_of(run))
    if not outcome.original:
        print("Nothing is wrong with this journal.")
        return
    print(f"Kept {count(outcome.results, 'result')}. The damaged file is now {outcome.original}.")
    if "effects" in outcome.damaged:
        print(
            "Some results were lost, and the next run asks for those that it needs. If its agents "
            "send, buy or post, they may do so again."
        )
    if "deleted" in outcome.damaged:
        print("Memories that you deleted may be back. Check with `townhall memory`.")
    print("Run the study again to finish it.")
