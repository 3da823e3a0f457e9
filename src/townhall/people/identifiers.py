"""Judge whether a column of a table could say who a real person is.

Values decide wherever they can: contact details, long numbers, codes, old dates and known names are
found under any header. A header settles only what values cannot, such as whether `48213` is an
income or a customer's number. What neither settles is a doubt, and is never told unasked.
"""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from townhall.people import vocabulary
from townhall.people.contacts import ADULTS_BORN_BEFORE, find_contact, year_of
from townhall.people.mentions import may_hold_address, mentions_someone
from townhall.people.vocabulary import UNSPACED, fold, header_kinds, is_only, words_of


class Finding(NamedTuple):
    """What a column holds that must not be told."""

    what: str
    is_certain: bool = True


NAMES = Finding("names")
MAYBE_NAMES = Finding("words that may be names", is_certain=False)
_IDS = Finding("ids or personal numbers")
_BIRTH_DATES = Finding("dates of birth")
_MAYBE_BIRTH_DATES = Finding("dates that may be of birth", is_certain=False)
_PASSWORDS = Finding("passwords")

_MOST_SAMPLED = 2000
"""Distinct values from which shares are taken. Contact details are sought in every value."""
_MOST_CATEGORIES = 30
_RECENT_YEARS = range(2015, 2100)
_NUMBER = re.compile(
    r"(?P<currency>[$€£¥₹₩₽₺]? ?)[-−]?(?P<whole>\d{1,3}(?:[,.' ]\d{3})+|\d+)"
    r"(?:[.,](?P<fraction>\d+))?(?:[eE](?P<exponent>[-+]\d{1,3}))?(?P<unit> ?[%$€£₽円元원]?)"
)
"""A number as a table shows it, with any currency or unit: "$1,200.50", "12 %"."""
_MEASURE = re.compile(r"\W{0,2}\d[\d.,]*[^\W\d]{0,6}(?:[-–~+/:]\W?[\d.,]*[^\W\d]{0,6})?\W?")
"""Such as `18-24`, `$50k+`, `3yrs` or `30代`."""


@dataclass(frozen=True)
class _Column:
    """What the rules need to know about one column."""

    header: str
    kinds: set[str]
    """The kinds of word in its header."""
    values: Sequence[str]
    """Its distinct values, or an even sample of them."""
    distinct: int
    filled: int

    @property
    def has_ordinary_header(self) -> bool:
        return bool(self.kinds & {"ordinary", "demographic", "postcode"})

    @property
    def is_question(self) -> bool:
        return len(self.header.split()) > 3 and "name" not in self.kinds

    @property
    def is_category(self) -> bool:
        return self.distinct <= min(_MOST_CATEGORIES, 0.7 * self.filled)

    @property
    def has_few_categories(self) -> bool:
        return self.is_category and self.distinct < 8

    @property
    def is_nearly_unique(self) -> bool:
        return self.distinct >= 0.9 * self.filled

    def share(self, holds: Callable[[str], object]) -> float:
        """Return the share of the distinct values for which a test holds."""
        return sum(bool(holds(value)) for value in self.values) / len(self.values)


def judge(header: str, cells: Sequence[str]) -> Finding | None:
    """Return what a column holds that could identify someone. The order of rows does not matter."""
    counts = Counter(filter(None, cells))
    if not counts:
        return None
    values = sorted(counts)
    sampled = [unicodedata.normalize("NFKC", value) for value in _sample(values)]
    column = _Column(header, header_kinds(header), sampled, len(values), counts.total())
    if is_only(header, "secret") and not _are_plain_answers(column):
        return _PASSWORDS
    if column.share(year_of) >= 0.6:
        finding, rest = _judge_dates(column), [value for value in values if not year_of(value)]
    elif column.share(_NUMBER.fullmatch) >= 0.8:
        finding = _judge_numbers(column)
        rest = [value for value in values if not _NUMBER.fullmatch(value)]
    else:
        return _contact_among(values) or _judge_text(column) or _judge_remarks(column, counts)
    return finding or _contact_among(rest)


def is_prose(values: Sequence[str]) -> bool:
    """Tell whether at least a third of the distinct values are phrases or sentences."""
    sampled = _sample(sorted(set(values) - {""}))
    return 3 * sum(map(_is_phrase, sampled)) >= len(sampled) > 0


def _sample(values: Sequence[str]) -> Sequence[str]:
    return values[:: len(values) // _MOST_SAMPLED + 1]


def _contact_among(values: Sequence[str]) -> Finding | None:
    contact = find_contact(values)
    return Finding(contact[1]) if contact else None


def _are_plain_answers(column: _Column) -> bool:
    plain = vocabulary.listed_values("ordinary") | {"0", "1", "y", "n"}
    return all(fold(value) in plain for value in column.values)


def _judge_dates(column: _Column) -> Finding | None:
    years = list(filter(None, map(year_of, column.values)))
    if "birth" in column.kinds:
        return _BIRTH_DATES
    if "child" in column.kinds and "event" not in column.kinds:
        return _MAYBE_BIRTH_DATES
    if "event" in column.kinds or all(year in _RECENT_YEARS for year in years):
        return None
    if statistics.median(years) < ADULTS_BORN_BEFORE:
        return _BIRTH_DATES
    return _MAYBE_BIRTH_DATES


def _judge_numbers(column: _Column) -> Finding | None:
    numbers = list(filter(None, map(_NUMBER.fullmatch, column.values)))
    if any(int(number["exponent"] or 0) > 8 for number in numbers):
        return _IDS  # As a spreadsheet shows a card or phone number.
    fractions = [number["fraction"] or "" for number in numbers]
    if _are_coordinates(column, numbers):
        return Finding("locations")
    is_amount = any((number["currency"] + number["unit"]).strip() for number in numbers)
    if is_amount or 5 * sum(bool(digits.strip("0")) for digits in fractions) > len(numbers):
        return None
    return _judge_integers(column, [re.sub(r"\D", "", number["whole"]) for number in numbers])


def _are_coordinates(column: _Column, numbers: Sequence[re.Match[str]]) -> bool:
    """Tell whether numbers are latitudes or longitudes.

    With no header to say so, they are precise, and close together far from zero.
    """
    decimals = statistics.median(len(re.split("[.,]", f"{number[0]}.")[1]) for number in numbers)
    if "coordinate" in column.kinds:
        return decimals >= 2
    if column.has_ordinary_header or not 4 <= decimals <= 8 or len(numbers) < 3:
        return False
    degrees = [float(re.sub(r"\D", "", number["whole"])) for number in numbers]
    return min(degrees) >= 3 and max(degrees) <= 180 and max(degrees) - min(degrees) < 15


def _judge_integers(column: _Column, digits: Sequence[str]) -> Finding | None:
    width = statistics.median_high(map(len, digits))
    has_one_width = sum(len(number) == width for number in digits) >= 0.95 * len(digits)
    is_unique = column.distinct == column.filled
    if "birth" in column.kinds and width >= 5:
        return _BIRTH_DATES  # As 19840312, or as a spreadsheet's count of days.
    has_id_header = not column.has_ordinary_header and column.kinds & {"number", "secret"}
    if has_id_header and (width >= 4 or (is_unique and is_only(column.header, "id"))):
        return _IDS
    unrounded = [number for number in digits if not number.endswith("00")]
    if 5 * len(unrounded) <= len(digits):
        return None
    if column.has_ordinary_header:
        return _IDS if width >= 10 or (width == 9 and has_one_width) else None
    if any(len(number) >= 9 for number in unrounded):
        return _IDS
    if max(map(len, digits)) > 20:
        return _IDS
    span = max(map(int, digits)) - min(map(int, digits)) + 1
    if is_unique and column.filled >= 5 and span <= 1.5 * column.filled:
        return _IDS
    # So many measurements in so narrow a range would have had some ties.
    if is_unique and column.filled**2 > 20 * span:
        return _IDS
    if width >= 7 or (width >= 5 and has_one_width and column.is_nearly_unique):
        is_spread = len(set(map(len, digits))) > 2
        return None if is_spread else Finding("numbers that may be ids", is_certain=False)
    return None


def _judge_text(column: _Column) -> Finding | None:
    if _are_plain_answers(column):
        return None
    if is_only(column.header, "name"):
        return NAMES
    if is_only(column.header, "address"):
        return Finding("addresses")
    if "birth" in column.kinds and column.share(re.compile(r"\d+\D+\d").search) > 0.5:
        return None if column.is_category else _BIRTH_DATES
    if len(vocabulary.listed_values("passwords").intersection(column.values)) > 1:
        return _PASSWORDS
    if finding := _judge_codes(column):
        return finding
    if is_prose(column.values):
        mentions = not column.is_category and column.share(mentions_someone) >= 0.1
        return Finding("names in its text") if mentions else None
    return _judge_words(column)


def _judge_codes(column: _Column) -> Finding | None:
    """Judge values that mix letters with digits or signs: ids, logins, passwords and addresses."""
    numbered = column.share(lambda value: re.search(r"\d", value) and not _MEASURE.fullmatch(value))
    if column.has_ordinary_header:
        # A postcode with letters in it covers only a few houses.
        is_exact = "postcode" in column.kinds and numbered > 0.5 and not column.is_category
        return Finding("full postcodes") if is_exact else None
    if numbered > 0.5 and is_only(column.header, "number"):
        return _IDS
    if column.has_few_categories:
        return None
    if column.share(_is_code) >= 0.3:
        return Finding("ids, logins or passwords")
    is_serial = len({re.sub(r"\d+", "0", value) for value in column.values}) == 1
    is_short = column.share(lambda value: len(value.split()) == 1) == 1
    if numbered == 1 and is_serial and is_short and column.is_nearly_unique and column.filled > 4:
        return _IDS
    is_option = column.is_category and column.is_question
    if not is_option and column.share(_may_be_address) > 0.5:
        return Finding("text that may be addresses or ids", is_certain=False)
    return None


def _is_code(value: str) -> bool:
    if " " in value or len(value) < 5 or UNSPACED.search(value):
        return False
    if re.search(r"\d", value):
        return not _MEASURE.fullmatch(value) and bool(re.search(r"[^\W\d]|\d{4}", value))
    return bool(re.search(r"\w\w\.\w\w|\w[!#$%*]+\w|(?:[a-z][A-Z].*){2}", value[:100]))


def _may_be_address(value: str) -> bool:
    """Spot a number beside words with capitals, as in an address of a form that is not known."""
    words = re.findall(r"[^\W\d_]{2,}", value)
    if _is_sentence(value) or _MEASURE.fullmatch(value.replace(" ", "")):
        return False
    capitals = sum(not word.islower() for word in words)
    if len(words) <= 4 and re.search(r"^\d|\d\w?$", value):
        return capitals > 0
    return bool(re.search(r"\d", value)) and 2 * capitals > len(words)


def _is_sentence(value: str) -> bool:
    return len(value.split()) > 8 or "。" in value or "，" in value or value.endswith(".")


def _is_phrase(value: str) -> bool:
    words = value.split()
    if UNSPACED.search(value) and len(words) < 3:
        return len(value) > (30 if re.search("[\u0e00-\u0e7f]", value) else 9)
    return len(words) > 5 or (
        len(words) > 2 and not _has_form_of_name(value) and not _is_full_name(value)
    )


def _has_form_of_name(value: str) -> bool:
    """Tell whether a value is a few words with no digit, none of them in lower case."""
    words = [word for word in value.split() if word not in vocabulary.listed_values("particles")]
    if not 0 < len(words) <= 5 or re.search(r"[\d;/&$%?!:+]", value):
        return False
    is_abbreviation = value.isupper() and len(value) <= 3
    return not is_abbreviation and bool(words_of(value)) and not any(map(str.islower, words))


def _is_full_name(value: str) -> bool:
    """Tell whether a value is known first names and surnames and nothing else, in any case."""
    words = [word for word in words_of(value) if word not in vocabulary.listed_values("particles")]
    if not 2 <= len(words) <= 5:
        return False
    first, last = vocabulary.first_names(), vocabulary.last_names()
    return not first.isdisjoint(words) and all(word in first or word in last for word in words)


def _judge_remarks(column: _Column, counts: Counter[str]) -> Finding | None:
    """Search each cell that someone may have typed freely for an address or a name."""
    if is_prose(column.values) and not column.has_few_categories:
        are_options = column.is_category and column.is_question
        remarks = [cell for cell, times in counts.items() if times < 3 or not are_options]
    elif column.has_ordinary_header and not is_prose(column.values):
        return None
    else:
        remarks = [cell for cell, times in counts.items() if times < 3 and _is_remark(cell)]
    if any(map(may_hold_address, remarks)):
        return Finding("text that may hold an address", is_certain=False)
    if any(mentions_someone(remark) for remark in remarks if counts[remark] < 3):
        return Finding("text that may name someone", is_certain=False)
    return None


def _is_remark(value: str) -> bool:
    return len(value.split()) > 2 or _is_phrase(value)


def _is_name(value: str) -> bool:
    first, last = vocabulary.first_names(), vocabulary.last_names()
    whole, words = fold(value), words_of(value)
    if whole in first or whole in last or _is_full_name(value):
        return True
    if not _has_form_of_name(value):
        return False
    if UNSPACED.search(value):  # The surname comes first, with no space after it.
        return 2 <= len(whole) <= 5 and any(whole[:end] in last for end in (1, 2, 3))
    known = [word for word in words if len(word) > 2 and (word in first or word in last)]
    is_mostly_known = 2 * len(known) >= sum(len(word) > 2 for word in words)
    return is_mostly_known and any(word not in vocabulary.ordinary_values() for word in known)


def _is_only_a_first_name(value: str) -> bool:
    is_first_name = _has_form_of_name(value) and fold(value) in vocabulary.first_names()
    return is_first_name and not _is_ordinary(value)


def _is_ordinary(value: str) -> bool:
    known, whole = vocabulary.ordinary_values(), fold(value)
    if any(whole + ending in known for ending in ("", "市", "省", "県", "시", "광역시")):
        return True
    return len(words := words_of(value)) > 1 and all(word in known for word in words)


def _judge_words(column: _Column) -> Finding | None:
    """Tell names from cities, jobs and brands."""
    has_form = column.share(_has_form_of_name)
    if column.has_ordinary_header and not column.kinds & {"person", "name"}:
        has_two_words = column.share(lambda value: " " in value) > 0.8
        if column.is_category or not has_two_words or column.share(_is_full_name) < 0.8:
            are_first_names = column.distinct > 4 and column.share(_is_only_a_first_name) >= 0.8
            return MAYBE_NAMES if are_first_names else None
    # Under a header such as `Customer`, words like Cook and Baker are not jobs.
    is_about_someone = has_form >= 0.6 and is_only(column.header, "role")
    if column.distinct <= 2 and column.is_category and "name" not in column.kinds:
        may_be_names = is_about_someone or column.share(_is_only_a_first_name) == 1
        return MAYBE_NAMES if may_be_names else None
    # One or two repeats do not make a category, since people's names repeat too.
    is_few = column.has_few_categories and column.filled > 2 * column.distinct
    names = column.share(_is_name)
    may_be_options = is_few or (column.is_category and (column.is_question or has_form < 0.9))
    may_be_options = may_be_options and not is_about_someone
    if may_be_options and names < 0.4:
        return None
    ordinary = column.share(_is_ordinary)
    # Most short words are a name somewhere, so a few of them prove little.
    enough = 0.6 if has_form < 0.5 or is_few else 0.4
    if names >= enough and names > ordinary:
        return NAMES
    are_first_names = column.share(lambda value: fold(value) in vocabulary.first_names()) > 0.8
    if are_first_names and has_form > 0.8 and column.distinct > 4:
        return MAYBE_NAMES  # Though Rose, Mark and Grace are common words too.
    if is_about_someone and (names >= 0.4 or ordinary < 0.5):
        return MAYBE_NAMES
    is_familiar = ordinary >= 0.5 or (ordinary >= 0.25 and ordinary > 2 * names)
    if is_familiar or may_be_options or column.has_ordinary_header:
        return None
    if has_form >= 0.6:
        return MAYBE_NAMES
    is_one_word = column.share(lambda value: value.isalpha() and len(value) > 4) > 0.6
    if is_one_word and column.is_nearly_unique and column.filled >= 20:
        return Finding("words that may be logins or passwords", is_certain=False)
    return None
