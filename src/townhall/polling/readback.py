"""Tell the user how scales and opt-outs were read, before anything is spent."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from townhall.polling.questions import Item
from townhall.polling.scales import find_top, is_negated

_MOST_LISTED = 7
_FEWEST_FOR_BOXES = 4


def reading_notes(items: Iterable[Item], *, needs_top: bool = True) -> list[str]:
    """Return a note for each distinct reading, naming the questions that share it."""
    questions: dict[str, dict[str, None]] = defaultdict(dict)
    for item in items:
        if reading := describe_reading(item, needs_top=needs_top):
            questions[reading][item.question.id] = None
    return [
        f"Question{'s' if len(ids) > 1 else ''} {quote(list(ids))}: {reading}"
        for reading, ids in questions.items()
    ]


def describe_reading(item: Item, *, needs_top: bool = True) -> str:
    """Say in a sentence or two what was made of an item's options. Empty if nothing was."""
    options, scale = item.asked.options, item.asked.scale
    sentences = []
    if item.has_top:
        sentences.append(f"a scale, from the top down: {quote(scale)}.")
    elif scale:
        sentences.append(f"a scale from “{scale[0]}” to “{scale[-1]}”.")
    if pinned := [options[index] for index in item.pinned]:
        sentences.append(f"{'Not on the scale' if scale else 'kept in place'}: {quote(pinned)}.")
    if alone := [options[index] for index in item.never_offered]:
        sentences.append(f"Never picked with another option: {quote(alone)}.")
    elif item.asked.form == "multi" and item.question.exclusive is None and is_negated(options[-1]):
        sentences.append(
            f"“{options[-1]}” can be picked with other options. If it means none of them, add "
            f"`exclusive: {_as_yaml(options[-1])}`."
        )
    if needs_top and (advice := explain_missing_top(item)):
        sentences.append(advice)
    return " ".join(sentences)


def explain_missing_top(item: Item) -> str:
    """Say why a scale has no top two, and how to get them. Empty if none are lacking."""
    scale = item.asked.scale
    if item.has_top or len(scale) < _FEWEST_FOR_BOXES:
        return ""
    if item.strays:
        return _explain_strays(item)
    if item.question.best:
        return f"Top and bottom two are left out, since “{item.question.best}” is at neither end."
    return (
        "It is not plain which end is the top, so top and bottom two are left out. "
        f"Add {best_lines(scale)} (`--best` with `townhall ask`)."
    )


def _explain_strays(item: Item) -> str:
    """Ask whether some options are steps of the scale, and give the line for either answer."""
    pinned = [item.asked.options[index] for index in item.pinned]
    off_scale, on_scale = (
        f"`pinned: [{', '.join(map(_as_yaml, options))}]`"
        for options in ([*item.strays, *pinned], pinned)
    )
    needs_best = not (item.question.best or find_top(item.asked.scale))
    return (
        f"{quote(item.strays)} may be no step of the scale, so figures like top two are left out. "
        f"To take it off the scale, add {off_scale} (`--pinned` with `townhall ask`). To keep it "
        f"as a step, add {on_scale}{' and name the top with `best`' if needs_best else ''}."
    )


def best_lines(scale: Sequence[str]) -> str:
    """Return the two lines of a study file, either of which settles a scale's direction."""
    return " or ".join(f"`best: {_as_yaml(end)}`" for end in (scale[0], scale[-1]))


def _as_yaml(text: str) -> str:
    is_plain = all(character.isalnum() or character in " -" for character in text)
    return text if is_plain and not text.startswith("-") else json.dumps(text, ensure_ascii=False)


def quote(texts: Sequence[str]) -> str:
    """List texts in quotation marks. Of many, only the first and last few."""
    quoted = [f"“{text}”" for text in texts]
    return ", ".join(quoted if len(quoted) <= _MOST_LISTED else [*quoted[:3], "...", *quoted[-3:]])
