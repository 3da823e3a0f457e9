"""From a compound's name, number or line notation to its structure, with no network."""

import functools
import threading
from typing import Any

from townhall.core.extras import require

LONGEST = 1000
"""Characters of a name or a notation."""
_LOADING = threading.Lock()


def need_chemistry() -> None:
    require("Chemistry", "rdkit", "chemicals")


@functools.cache
def _register() -> Any:
    from chemicals.identifiers import get_pubchem_db

    (known := get_pubchem_db()).finish_loading()
    return known


def register() -> Any:
    """Give some 75,000 compounds by name and number, which `chemicals` has from PubChem."""
    with _LOADING:
        return _register()


def parsed(notation: str) -> Any:
    """Give the molecule that SMILES or an InChI spells, or None."""
    from rdkit import Chem, rdBase

    if not 0 < len(notation) <= LONGEST or not notation.isascii() or " " in notation:
        return None
    with rdBase.BlockLogs():
        return (Chem.MolFromInchi if notation.startswith("InChI=") else Chem.MolFromSmiles)(
            notation
        )


def named(name: str) -> Any:
    """Give the molecule that has this name or CAS number, or None."""
    known, name = register(), name.strip()
    found = known.search_name(name) or known.search_name(name.lower())
    if not found and name.count("-") == 2 and name.replace("-", "").isdecimal():
        found = known.search_CAS(name[:20])
    return parsed(found.smiles) if found else None
