"""Read the shares out of a description such as "nurses in rural Ohio, a third under 30".

This is done by rule and not by a model, so that it is the same every time and can be checked
before any call. Whatever looks like a share and is not understood is handed back to be reported.
"""

import re
from dataclasses import dataclass, field
from fractions import Fraction

from townhall.people import words
from townhall.people.conditions import parse_range
from townhall.people.margins import TargetShares
from townhall.people.shares import COUNT, SHARE, read_count, read_share, sums_to_one

_ANY_SHARE = re.sub(r"\?P<\w+>", "?:", SHARE)
_SEX = "|".join(words.SEXES.values())
_AGE = (
    r"(?:(?:between )?\d\d ?(?:-|–|to|and) ?\d\d|\d\d ?\+|(?:under|over|below|above)[ -]\d\d"
    r"|(?:younger|older) than \d\d|\d\d (?:or|and) (?:over|older|above|up|under|younger))"
)
_AGED = re.compile(
    rf"\b(?:(?:aged?|ages) (?:of )?)?(?P<span>{_AGE})(?:s|[ -]years?[ -]olds?| years of age)?"
    r"(?![\w%$]|[.,]\d)|\bin their (?P<first>[2-8]0)'?s(?: (?:and|or|to) (?P<last>[2-8]0)'?s)?",
    re.IGNORECASE,
)
"""An age or a range of ages: "aged 30-39", "over 65", "in their 40s"."""
_DECADES = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties")
_HEDGE = r"(?:(?:about|around|roughly|approximately|exactly|some|only|just|at least|at most) |~)"
_REST = r"the (?:rest|others|remainder|other half)"
_VERB = r"(?: of (?:them|whom|which|these))?(?: who| that)?(?: are| is| being| should be)?"
_STATED = re.compile(
    rf"{_HEDGE}?(?:(?P<share>{_ANY_SHARE})|(?P<rest>{_REST})|(?P<all>all)|none|(?P<n>{COUNT}))"
    rf"(?P<verb>{_VERB}):? (?P<what>.+)",
    re.IGNORECASE,
)
"""A clause that states a share and then its group: "about a third are nurses"."""
_QUANTITY_WORD = re.compile(
    rf"(?<![\w-])(?:{_ANY_SHARE}|\d+[:/]\d+|most(?:ly)?|mainly|largely|predominantly|majority"
    r"|minority|many|several|few|some|handful|twice as|evenly|equal(?:ly)?)(?![\w-])",
    re.IGNORECASE,
)
"""Any word for a quantity, exact or vague: "40%", "mostly", "a few"."""
_NEXT_SHARE = rf"{_HEDGE}?(?:{_ANY_SHARE}|{_REST}|{COUNT} (?:of them|{_SEX})\b)"
"""The start of another share."""
_LINK = r"(?:and|but|with|where|of whom|of which|including)"
_CLAUSE_BREAK = re.compile(
    rf"\s*(?:[;()—]|[,:](?!\d)|(?<=\D),|(?<!\b\w)(?<!\bSt)\.(?= |$)| [-–] )\s*"
    rf"(?:{_LINK} (?={_NEXT_SHARE}))?|(?: {_LINK} | ?/ ?(?=\d+ ?%))(?={_NEXT_SHARE})"
    rf"|(?<!than)(?<!over)(?<!under)(?<!out)(?<!least)(?<!most)(?<!ly)(?<!up to)(?<!ound)"
    rf" (?=\d+ ?% (?:{_SEX}|{_AGE}))",
    re.IGNORECASE,
)
"""What separates clauses: punctuation, or a word such as "and" before another share."""
_EVEN = re.compile(
    r"(?:an? )?(?:equal (?:numbers|mix) of|even (?:mix|split) of|evenly split between|50[/:-]50)"
    rf" (?:{_SEX}) and (?:{_SEX})\b|gender[- ]balanced",
    re.IGNORECASE,
)
"""An even split of the sexes: "equal numbers of men and women"."""
_SHARE_AFTER_LABEL = re.compile(
    rf"\b((?:{_SEX})|{_AGE})(?: ?\(({_ANY_SHARE})\)|: ({_ANY_SHARE})(?=$|[,;.)]))", re.IGNORECASE
)
"""A share that follows its label: "women (60%)"."""
_COUNTED = re.compile(
    rf"({COUNT}) (?!of |in |out |to |and |or |per ?cent|years?|{_ANY_SHARE})(.+)", re.IGNORECASE
)
"""A count and then the people: "200 nurses"."""
_OF_OTHERS = re.compile(r"\b(?:of|with|for|who|whose|that|\w{2,}ing)\b", re.IGNORECASE)
"""Words after which an age may be somebody else's: "parents of children under 18"."""


@dataclass
class ParsedDescription:
    """What a description says about everyone, and the quotas that it states."""

    group: str = ""
    """The description less its shares: what is true of everyone."""
    who: str = ""
    """The words of `group` that name the people themselves."""
    size: int | None = None
    ages: str | None = None
    """The age range of the whole group, such as `30-39`."""
    quotas: TargetShares = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    """Clauses that look like a share but were not understood."""


def read_description(text: str, size: int | None) -> ParsedDescription:
    """Parse a description of `size` people. Raise ValueError if its shares cannot all be true."""
    pieces = _CLAUSE_BREAK.split(_normalise(text))
    clauses = [piece.strip() for piece in pieces if piece.strip()] or [""]
    reading, kept = ParsedDescription(size=size), []
    counted = _COUNTED.fullmatch(clauses[0])
    if counted and size in (None, read_count(counted[1])) and not _is_headcount(clauses):
        reading.size, clauses[0] = read_count(counted[1]), counted[2]
    stated: list[tuple[str, Fraction | None]] = []
    for clause in clauses:
        match = _STATED.fullmatch(clause)
        if match and _can_follow(match, stated) and (said := _share_in(match, reading.size)):
            stated.append(said)
            continue
        if match and match["all"]:
            clause, match = match["what"], None
        is_share = match and not _AGED.match(clause)
        if is_share or _QUANTITY_WORD.search(clause):
            reading.unread.append(clause)
        kept.append(clause if is_share else _extract_age(clause, reading))
    group = ", ".join(filter(None, kept))
    is_headless = re.match(r"$|(?:in|who|from|with|at) ", group)
    reading.group = f"people {group}".strip() if is_headless else group
    head = words.head(reading.group)
    reading.who = "" if _QUANTITY_WORD.search(head) or _STATED.match(head) else head
    reading.quotas = _build_quotas(stated)
    return reading


def _normalise(text: str) -> str:
    """Reword the rarer ways of saying a thing as the usual one."""
    for number, word in enumerate(_DECADES, 2):
        text = re.sub(rf"\b{word}\b", f"{number}0s", text, flags=re.IGNORECASE)
    text = re.sub(r"(?i)\b(under|over|below|above|between) (?:the )?ages? (?:of )?", r"\1 ", text)
    text = re.sub(r"(?i)(\d) (?:years?(?: old| of age)?) (?=(?:or|and) )", r"\1 ", text)
    text = _EVEN.sub(", 50% women,", text)
    return _SHARE_AFTER_LABEL.sub(lambda match: f", {match[2] or match[3]} {match[1]},", text)


def _extract_age(clause: str, reading: ParsedDescription) -> str:
    """Take everyone's age out of a clause. One that follows a share is not everyone's."""
    aged = None if reading.ages else _everyones_age(clause)
    if not aged or _QUANTITY_WORD.search(clause[: aged.start()]):
        return clause
    reading.ages = _ages(aged)
    before = re.sub(r"\b(?:who are|all) $", "", clause[: aged.start()])
    return " ".join((before + clause[aged.end() :]).split())


def _is_headcount(clauses: list[str]) -> bool:
    """Tell `3 women and 2 men` from `12 women in tech`."""
    return bool(re.fullmatch(rf"{COUNT} (?:{_SEX})", clauses[0], re.I)) and len(clauses) > 1


def _can_follow(match: re.Match[str], stated: list[tuple[str, Fraction | None]]) -> bool:
    """Tell whether a clause makes sense after the shares that were already stated.

    "The rest" must be the rest of something, and after an age it can only be another age.
    """
    if not match["rest"] or not stated:
        return not match["rest"]
    return bool(_AGED.fullmatch(match["what"])) == bool(_AGED.fullmatch(stated[-1][0]))


def _share_in(match: re.Match[str], size: int | None) -> tuple[str, Fraction | None] | None:
    """Return the group that a clause names and its share. A share of None means the rest."""
    label = match["what"]
    is_plain = words.sex_of(label) or _AGED.fullmatch(label)
    # Shares of shares, and groups that are part sex and part age, would need a table of quotas.
    is_compound = re.search(rf"\b(?:{_SEX})\b(?!['’])", words.head(label), re.I) or _everyones_age(
        label
    )
    if not is_plain and (
        is_compound or label.lower().startswith("of ") or _QUANTITY_WORD.search(label)
    ):
        return None
    if not is_plain and re.match(r"(?:aged?|under|over|older|younger|between)\b|\d", label, re.I):
        return None
    if match["all"]:
        return (label, Fraction(1)) if words.sex_of(label) else None
    if match["share"]:
        return label, read_share(match["share"])
    if match["n"]:
        is_counted = is_plain or match["verb"] or words.implied_ages(label) or _family(label)
        is_counted = is_counted or re.match(r"with|from|in |who", label, re.IGNORECASE)
        if not (size and is_counted) or _AGED.match(match[0]):
            return None
        if (number := read_count(match["n"])) > size:
            raise ValueError(f"{match[0]!r} is more than the sample of {size}")
        return label, Fraction(number, size)
    return label, None if match["rest"] else Fraction()


def _everyones_age(clause: str) -> re.Match[str] | None:
    """Find an age, unless it may be a number of something else or the age of somebody else."""
    for match in _AGED.finditer(clause):
        before, after = clause[: match.start()].removesuffix("who are "), clause[match.end() :]
        is_marked = re.search(r"age|old|their|young", match[0], re.IGNORECASE)
        is_ended = re.match(r"$| (?:in|who|with|from|at|and|on|\w+ing)\b", after, re.IGNORECASE)
        turns = _OF_OTHERS.findall(before.partition(" ")[2])
        is_own = not turns or (match["first"] and not re.search(r"\b(?:of|for)\b", before))
        if (
            (is_marked or is_ended)
            and is_own
            and (ages := parse_range(_ages(match)))
            and ages.high > 12
        ):
            return match
    return None


def _ages(match: re.Match[str]) -> str:
    if match["first"]:
        return f"{match['first']}-{int(match['last'] or match['first']) + 9}"
    return re.sub(r"(?<=[a-z])-", " ", match["span"].lower())


def _family(label: str) -> str | None:
    families = words.FAMILIES.items()
    return next((name for name, values in families if re.fullmatch(values, label, re.I)), None)


def _build_quotas(stated: list[tuple[str, Fraction | None]]) -> TargetShares:
    """Turn stated shares into quotas.

    Shares that rule each other out make one trait, and any other a trait of Yes and No.
    """
    listed: dict[str, dict[str, Fraction | None]] = {}
    families = [_family(label) for label, _ in stated]
    for (label, share), family in zip(stated, families, strict=True):
        if sex := words.sex_of(label):
            trait, label = "sex", sex
        elif aged := _AGED.fullmatch(label):
            trait, label = "age", _ages(aged)
            if not (ages := parse_range(label)) or ages.low > 99:
                raise ValueError(f"{label!r} is not a range of ages")
        else:
            trait = family if family and families.count(family) > 1 else ""
        if listed.setdefault(trait, {}).setdefault(label, share) != share:
            raise ValueError(f"it gives two shares for {label!r}")
    ungrouped = listed.pop("", {})
    if len(ungrouped) > 1 and (
        None in ungrouped.values() or sums_to_one(sum(filter(None, ungrouped.values())))
    ):
        listed["kind"] = ungrouped
    else:
        for label, share in ungrouped.items():
            if share is not None:
                listed[label.lower()] = {"Yes": share}
            else:  # "Half women, the rest non-binary" goes on with the trait before it.
                previous = next((name for name in reversed(listed) if name != "age"), "kind")
                listed.setdefault(previous, {})[label] = None
    quotas = {}
    for trait, shares in listed.items():
        total = sum(filter(None, shares.values()), Fraction())
        if total > 1 and not sums_to_one(total):
            raise ValueError(f"the shares of {', '.join(shares)} add up to {float(total):.0%}")
        whole = total if sums_to_one(total) and len(shares) > 1 else 1
        rest = (1 - total / whole) / max(list(shares.values()).count(None), 1)
        quotas[trait] = {
            value: rest if stated_share is None else stated_share / whole
            for value, stated_share in shares.items()
        }
    return quotas
