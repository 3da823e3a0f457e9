"""From a compound's name, number or line notation to its structure, with no network."""

import functools
import threading
from typing import Any

from townhall.core.extras import require

LONGEST = 1000
"""The most characters in a name or a notation."""
_LOADING = threading.Lock()


def need_chemistry() -> None:
    """Raise an error with the command to install the chemistry packages, if they are missing."""
    require("Chemistry", "rdkit", "chemicals")


@functools.cache
def _register() -> Any:
    from chemicals.identifiers import get_pubchem_db

    (known := get_pubchem_db()).finish_loading()
    return known


def register() -> Any:
    """Return the `chemicals` package's index of some 75,000 compounds from PubChem."""
    with _LOADING:
        return _register()


def parsed(notation: str) -> Any:
    """Return the molecule for SMILES or an InChI, or None."""
    from rdkit import Chem, rdBase

    if not 0 < len(notation) <= LONGEST or not notation.isascii() or " " in notation:
        return None
    with rdBase.BlockLogs():
        return (Chem.MolFromInchi if notation.startswith("InChI=") else Chem.MolFromSmiles)(
            notation
        )


def named(name: str) -> Any:
    """Return the molecule that has this name or CAS number, or None."""
    known, name = register(), name.strip()
    entry = known.search_name(name) or known.search_name(name.lower())
    if not entry and name.count("-") == 2 and name.replace("-", "").isdecimal():
        entry = known.search_CAS(name[:20])
    return parsed(entry.smiles) if entry else None
