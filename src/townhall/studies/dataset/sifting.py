"""Decide which of a dataset's drafts are thrown out."""

from collections.abc import Mapping, Sequence

from townhall.analysis.variety import duplicates, words_of
from townhall.records import shapes
from townhall.records.events import Discarded, Written
from townhall.records.shapes import Slot

_CHECKED_TAKES = 2
"""After these, a record whose label is doubted is kept and marked: the judge may be at fault."""
_FEWEST_WORDS = 5
"""With less text than this, such as a city, a record is a copy only if all of it is the same."""


def sift(
    shape: Mapping[str, Slot], kept: Sequence[Written], drafts: Sequence[Written]
) -> list[Discarded]:
    wrong = [it for it in drafts if it.doubted and it.take <= _CHECKED_TAKES]
    rest = [*kept, *(it for it in drafts if not it.doubted or it.take > _CHECKED_TAKES)]
    copies, seen, wordy = [], set(), []
    for it in rest:
        if len(words_of(text := shapes.prose(shape, it.fields))) >= _FEWEST_WORDS:
            wordy.append((it, text))
        elif (whole := shapes.spelt([it.fields[name] for name in shape]).casefold()) in seen:
            copies.append(it)
        else:
            seen.add(whole)
    if wordy:
        found = duplicates([text for _, text in wordy], [it.vector for it, _ in wordy])
        copies += [wordy[at][0] for at in found]
    return [
        *(Discarded(id=it.id, take=it.take, reason="label") for it in wrong),
        *(Discarded(id=it.id, take=it.take, reason="duplicate") for it in copies),
    ]
