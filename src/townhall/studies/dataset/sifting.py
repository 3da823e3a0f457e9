"""Decide which of a dataset's drafts are thrown out."""

from collections.abc import Mapping, Sequence

from townhall.analysis.variety import find_near_duplicates, words_of
from townhall.records import shapes
from townhall.records.events import Discarded, Written
from townhall.records.shapes import RecordField

_CHECKED_TAKES = 2
"""After these, a record whose label is doubted is kept and marked: the judge may be at fault."""
_FEWEST_WORDS = 5
"""With less text than this, such as a city, a record is a copy only if all of it is the same."""


def sift(
    shape: Mapping[str, RecordField], kept: Sequence[Written], drafts: Sequence[Written]
) -> list[Discarded]:
    """Return the drafts to throw out: those whose label is doubted, and copies of other records."""
    mislabelled = [draft for draft in drafts if draft.doubted and draft.take <= _CHECKED_TAKES]
    rest = [*kept, *(draft for draft in drafts if not draft.doubted or draft.take > _CHECKED_TAKES)]
    copies, seen, wordy = [], set(), []
    for draft in rest:
        if len(words_of(text := shapes.free_text_of(shape, draft.fields))) >= _FEWEST_WORDS:
            wordy.append((draft, text))
        elif (
            whole := shapes.format_value([draft.fields[name] for name in shape]).casefold()
        ) in seen:
            copies.append(draft)
        else:
            seen.add(whole)
    if wordy:
        positions = find_near_duplicates(
            [text for _, text in wordy], [draft.vector for draft, _ in wordy]
        )
        copies += [wordy[position][0] for position in positions]
    return [
        *(Discarded(id=draft.id, take=draft.take, reason="label") for draft in mislabelled),
        *(Discarded(id=draft.id, take=draft.take, reason="duplicate") for draft in copies),
    ]
