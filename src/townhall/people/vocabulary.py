"""The words by which a column is judged: what its header means, and what is a person's name.

Names, places, jobs and common words come from Faker's lists for some 80 locales. Loading them takes
about a second, so each is loaded only when a column needs it.
"""

import functools
import importlib
import pkgutil
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from importlib import resources
from typing import Any

UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""Thai, Japanese, Chinese and Korean, in which a space does not mark the end of each word."""

_LETTERS = str.maketrans({"ı": "i", "ł": "l", "ø": "o", "đ": "d", "æ": "ae"})
_PLACES = r"(?!.*(fix|format|postcode|abbr)).*(cit(y|ies)|countr|state|province|region|town|count)"


def fold(text: str) -> str:
    """Remove letter case and accents, so that `JOSÉ` and `Jose` are equal."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    letters = "".join(char for char in decomposed if unicodedata.category(char)[0] != "M")
    return unicodedata.normalize("NFC", letters).translate(_LETTERS)


def words_of(text: str) -> list[str]:
    """Return the words of a text, without letter case, accents or digits."""
    return re.findall(r"[^\W\d_]+", fold(text))


def header_kinds(header: str) -> set[str]:
    """Return the kinds of word that a header has, as `vocabulary.toml` names them."""
    text = _spaced(header)
    return {kind for kind, pattern in _header_patterns().items() if pattern.search(text)}


def is_only(header: str, kind: str) -> bool:
    """Tell whether a header is a word of this kind, at most with words such as `customer`."""
    patterns = _header_patterns()
    rest, matches = patterns[kind].subn(" ", _spaced(header))
    return bool(matches) and not patterns["person"].sub("", rest).strip()


@functools.cache
def listed_values(kind: str) -> frozenset[str]:
    """Return one of the lists under `values` in `vocabulary.toml`."""
    return frozenset(map(fold, _load_lists()["values"][kind].split()))


@functools.cache
def first_names() -> frozenset[str]:
    """Return the known first names of every language, without letter case or accents."""
    return frozenset(_faker_words("person", r".*(first|middle)_.*name"))


@functools.cache
def last_names() -> frozenset[str]:
    """Return the known surnames of every language, without letter case or accents."""
    return frozenset(_faker_words("person", r".*last_.*name"))


@functools.cache
def ordinary_values() -> frozenset[str]:
    """Return places, jobs, colours, languages and common words."""
    return listed_values("ordinary").union(
        _faker_words("address", _PLACES),
        _faker_words("geo", "land_coords"),
        _faker_words("job", "jobs"),
        _faker_words("color", "all_colors"),
        _faker_words("person", "language_names"),
        _faker_words("lorem", "word_list|parts_of_speech"),
    )


def _spaced(header: str) -> str:
    return " ".join(words_of(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header)))


@functools.cache
def _load_lists() -> dict[str, dict[str, str]]:
    return tomllib.loads((resources.files(__package__) / "vocabulary.toml").read_text("utf-8"))


@functools.cache
def _header_patterns() -> dict[str, re.Pattern[str]]:
    def pattern(word: str) -> str:
        spelled = fold(word).replace("_", " ").replace("*", r"\w{0,20}")
        return spelled if UNSPACED.match(word) else rf"\b{spelled}\b"

    return {
        kind: re.compile("|".join(map(pattern, sorted(words.split(), key=len, reverse=True))))
        for kind, words in _load_lists()["headers"].items()
    }


def _faker_words(provider: str, attributes: str) -> Iterator[str]:
    """Yield the texts in every locale's lists whose names match `attributes`."""
    package = importlib.import_module(f"faker.providers.{provider}")
    texts: set[str] = set()
    for locale in (module for module in pkgutil.iter_modules(package.__path__) if module.ispkg):
        lists = importlib.import_module(f"{package.__name__}.{locale.name}").Provider
        for name in filter(re.compile(attributes).match, dir(lists)):
            texts.update(_texts_in(getattr(lists, name)))
    return map(fold, texts)


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        data = [*data, *data.values()]
    for item in data if isinstance(data, list | tuple | set) else ():
        if isinstance(item, str):
            yield item
        elif not isinstance(item, float):
            yield from _texts_in(item)
