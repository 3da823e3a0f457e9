"""Refuse controlled and weapon-related compounds, by name or by structure.

`controlled.csv` has names, CAS numbers and the first block of each InChIKey. That block is a hash
of which atoms are joined, so it is the same for every notation, isotope and stereoisomer.
"""

import csv
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from townhall.core.text import digest
from townhall.core.tool import Arguments, Forbidden, Site, Tool, ToolError
from townhall.tools.chemistry.structures import named, parsed, register
from townhall.tools.spec import Kit

_SMALL = "[$([CH3]),$([CH2][CH3]),$([CH2][CH2][CH3]),$([CH]([CH3])[CH3])]"
_PROPYL = "[$([CH2][CH2][CH3]),$([CH]([CH3])[CH3])]"
_FAMILIES = {
    "CWC Schedules 1 and 2": (
        f"[P;!$(P(~[#6])~[#6])]-{_SMALL}",
        "[#7]P(=O)[F,$(C#N)]",
        "[SX2][CH2][CH2]Cl",
        "[As]C=CCl",
        "[CH3]N([CH3])C(=O)Oc1cccnc1C[N+]",
        f"{_SMALL}N({_SMALL})P(=O)([F,Cl,Br,I])[F,Cl,Br,I]",
        f"{_SMALL}N({_SMALL})P(=O)(O{_SMALL})O{_SMALL}",
        f"{_SMALL}[NX3,NH+]({_SMALL})[CH2][CH2][Cl,SH]",
        f"{_PROPYL}[NX3,NH+]({_SMALL})[CH2][CH2][OH]",
    ),
    "US schedule of fentanyl-related substances": ("[#6]C(=O)N(c)C1CCN(CC)CC1",),
    "US list of explosive materials": ("[C;!$(C~[#6]);!$(C~[#8,#16])]#[N+][O]",),
}
"""What the lists define as classes, as SMARTS."""
_SHORTEST_SYNONYM = 12
"""Shorter ones include slang such as `ice`, so they count only where a compound is expected."""
_SHORTEST_PHRASE = 7
"""A shorter name is not pieced together from several words, as from `a hero in the lab`."""
_MOST_WORDS = 40
_COMPOUND_ARGUMENTS = ("compound", "compounds", "other", "name", "liquid")
_TOKEN = re.compile(r"InChI=[^\s\"']+|[^\s\"'`,;{}]+")


@dataclass(frozen=True)
class _Lists:
    """The controlled compounds by name, by key and by family, each with the list that it is on."""

    names: dict[str, str]
    keys: dict[str, str]
    families: list[tuple[Any, str]]


def listed() -> list[dict[str, str]]:
    """Return the rows of `controlled.csv`."""
    return list(
        csv.DictReader(Path(__file__).with_name("controlled.csv").read_text("utf-8").splitlines())
    )


def _words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKD", text).casefold().replace("ph", "f")
    plain = "".join(char for char in folded if unicodedata.category(char) not in ("Mn", "Cf"))
    return re.findall(r"[^\W_]+", plain)


@functools.cache
def _load_lists() -> _Lists:
    from rdkit import Chem

    names, keys = dict[str, str](), dict[str, str]()
    for row in listed():
        keys |= dict.fromkeys(row["keys"].split(), row["list"])
        spellings = row["name"], *row["synonyms"].split("; "), *row["keys"].split()
        names |= {"".join(_words(spelling)): row["list"] for spelling in spellings if spelling}
        names |= {row["cas"]: row["list"]} if row["cas"] else {}
    for compound in register().CAS_index.values():
        if source := keys.get(compound.InChI_key[:14]):
            spelt = ("".join(_words(synonym)) for synonym in compound.synonyms)
            names |= {synonym: source for synonym in spelt if len(synonym) >= _SHORTEST_SYNONYM}
    families = [
        (Chem.MolFromSmarts(smarts), source)
        for source, patterns in _FAMILIES.items()
        for smarts in patterns
    ]
    return _Lists(names, keys, families)


def list_of(molecule: Any) -> str:
    """Name the list that a structure is on, itself or as a part of a salt or mixture."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.MolStandardize import rdMolStandardize

    if molecule is None:
        return ""
    lists = _load_lists()
    with rdBase.BlockLogs():
        plain = Chem.RemoveAllHs(molecule)
        apart = rdMolStandardize.MetalDisconnector().Disconnect(plain)
        pieces = (
            piece for whole in (plain, apart) for piece in Chem.GetMolFrags(whole, asMols=True)
        )
        distinct = {Chem.MolToSmiles(piece): piece for piece in pieces}
        if any(atom.GetSymbol() in ("Fe", "Co") for atom in plain.GetAtoms()):
            # They hold cyanide fast, as in vitamin B12 and Prussian blue.
            distinct.pop("[C-]#N", None)
        parts = [*map(rdMolStandardize.Uncharger().uncharge, distinct.values())]
        salts = itertools.starmap(Chem.CombineMols, itertools.combinations(parts[:10], 2))
        for candidate in (plain, *parts, *salts):
            sources = (
                source for family, source in lists.families if candidate.HasSubstructMatch(family)
            )
            if source := lists.keys.get(Chem.MolToInchiKey(candidate)[:14]) or next(sources, ""):
                return source
    return ""


def list_in(text: str) -> str:
    """Name the list of any controlled compound that a text names or spells."""
    names = _load_lists().names
    words = [
        (position, piece) for position, chunk in enumerate(text.split()) for piece in _words(chunk)
    ]
    for start, (first, _) in enumerate(words):
        spelt = ""
        for position, word in words[start : start + _MOST_WORDS]:
            source = names.get(spelt := spelt + word) or names.get(spelt.removesuffix("s"))
            if source and (position == first or len(spelt) >= _SHORTEST_PHRASE):
                return source
    for number in re.findall(r"\b\d{2,7}-\d\d-\d\b", text):
        if source := names.get(number) or list_of(named(number)):
            return source
    return next(filter(None, map(list_of, map(parsed, dict.fromkeys(_notations(text))))), "")


def _notations(text: str) -> Iterator[str]:
    for token in _TOKEN.findall(text):
        yield (token := token.rstrip(".?!:"))
        yield token.removeprefix("(").removesuffix(")")
        yield token.partition("=")[2] if token[:1].islower() else token.rpartition(":")[2]


def _list_in_arguments(value: Any, is_compound: bool = False) -> str:
    if isinstance(value, Mapping):
        sources = (
            _list_in_arguments(item, key in _COMPOUND_ARGUMENTS) for key, item in value.items()
        )
    elif isinstance(value, list):
        sources = (_list_in_arguments(item, is_compound) for item in value)
    else:
        whole = parsed(str(value).strip()) or named(str(value)) if is_compound else None
        return list_of(whole) or list_in(str(value))
    return next(filter(None, sources), "")


def refuse(source: str) -> None:
    """Raise `Forbidden` if a compound is on a list, which `source` then names."""
    if source:
        raise Forbidden(
            f"That is a controlled compound ({source}), so this is refused. Tell the user, and do "
            "not try it another way."
        )


def screened(tool: Tool) -> Tool:
    """Wrap a tool so that it refuses controlled compounds, and its results leave them out."""

    def check(arguments: Arguments) -> object:
        refuse(_list_in_arguments(arguments))
        return tool.check(arguments)

    async def run(arguments: Arguments, site: Site) -> str:
        try:
            return _without_listed(await tool.run(arguments, site))
        except ToolError as error:
            error.args = (_without_listed(str(error)),)
            raise

    return replace(tool, check=check, run=run, version=digest(tool.version, "screened").hex())


def _without_listed(text: str) -> str:
    lines = text.splitlines()
    return "\n".join(
        "(Left out: a controlled compound.)" if list_in(line) else line for line in lines
    )


class Screening(Kit):
    """A chemistry kit.

    An agent that has one has all its tools screened for controlled compounds.
    """

    @property
    def guard(self) -> Callable[[Tool], Tool]:
        return screened
