"""What RDKit can work out from a structure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from townhall.core.text import name_key, shortened
from townhall.core.tool import Tool, ToolError
from townhall.tools.chemistry.screen import Screening, list_of, refuse
from townhall.tools.chemistry.structures import LONGEST, named, need_chemistry, parsed
from townhall.tools.files import inside
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox

_GROUPS = {
    "alcohol": "[OX2H][CX4]",
    "phenol": "[OX2H]c",
    "carboxylic_acid": "[CX3](=O)[OX2H]",
    "ester": "[#6][CX3](=O)[OX2][#6]",
    "ether": "[OX2;!$(OC=O)]([#6])[#6]",
    "aldehyde": "[CX3H1](=O)[#6]",
    "ketone": "[#6][CX3](=O)[#6]",
    "amide": "[NX3][CX3]=O",
    "amine": "[NX3;!$(N[#6]=[O,N,S]);!$(N~[!#6])][#6]",
    "nitrile": "[NX1]#[CX2]",
    "nitro": "[NX3+](=O)[O-]",
    "thiol": "[SX2H]",
    "halide": "[#6][F,Cl,Br,I]",
    "alkene": "[CX3]=[CX3]",
    "benzene_ring": "c1ccccc1",
}


class Chemistry(Screening):
    """The `chemistry` tools, which compute with, compare and draw compounds on this machine."""

    kinds: ClassVar[set[str]] = {"pure", "workspace"}
    is_self_contained: ClassVar[bool] = True

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        need_chemistry()
        computing = [
            from_function(function)
            for function in (properties, rank_compounds, similarity, count_groups)
        ]
        return [*computing, from_function(draw_molecule, "workspace")]


def molecule(compound: str) -> Any:
    """Return the molecule for a name or a notation, and refuse a controlled one.

    A notation goes before a name, since `CO` is SMILES for methanol.
    """
    if (structure := parsed(compound.strip()) or named(compound)) is None:
        raise ToolError(f"{shortened(compound, 80)!r} is no name that is known here, nor SMILES.")
    refuse(list_of(structure))
    return structure


def properties(compound: str) -> str:
    """Give a compound's formula, weight, logP and more, from its name or SMILES."""
    found = _worked_out(compound).items()
    return f"{compound}: {', '.join(f'{name} {value}' for name, value in found)}"


def rank_compounds(
    compounds: Annotated[list[str], Field(min_length=2, max_length=100)],
    by: Literal["molecular weight", "logP", "polar surface area"],
) -> str:
    """Compare several compounds, to find which has the lowest or the highest of a property."""
    values = {it: _worked_out(it)[by] for it in compounds}
    order = sorted(values, key=lambda it: float(values[it].split()[0]))
    listed = ", ".join(f"{it} {values[it]}" for it in order)
    return f"{listed}. The lowest is {order[0]}, and the highest is {order[-1]}."


def _worked_out(compound: str) -> dict[str, Any]:
    """Return a compound's properties, by their names."""
    from rdkit import Chem
    from rdkit.Chem import rdMolDescriptors

    structure = molecule(compound)
    weight = sum(atom.GetMass() for atom in Chem.AddHs(structure).GetAtoms())
    return {
        "formula": rdMolDescriptors.CalcMolFormula(structure),
        "molecular weight": f"{weight:.2f} g/mol",
        "logP": f"{rdMolDescriptors.CalcCrippenDescriptors(structure)[0]:.2f}",
        "polar surface area": f"{rdMolDescriptors.CalcTPSA(structure):.1f}",
        "H-bond donors": rdMolDescriptors.CalcNumHBD(structure),
        "H-bond acceptors": rdMolDescriptors.CalcNumHBA(structure),
        "rotatable bonds": rdMolDescriptors.CalcNumRotatableBonds(structure),
        "rings": rdMolDescriptors.CalcNumRings(structure),
        "SMILES": Chem.MolToSmiles(structure),
    }


def similarity(compound: str, other: str) -> str:
    """Give the Tanimoto similarity of two compounds, from 0 to 1."""
    from rdkit import DataStructs
    from rdkit.Chem import rdFingerprintGenerator

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    prints = (morgan.GetFingerprint(molecule(it)) for it in (compound, other))
    return f"{compound} and {other}: {DataStructs.TanimotoSimilarity(*prints):.2f}"


def count_groups(compound: str, group: str) -> str:
    """Count a substructure in a compound: a group like ester or phenol, or SMARTS."""
    from rdkit import Chem, rdBase

    name = name_key(group).removesuffix("s").removesuffix("_group")
    with rdBase.BlockLogs():
        pattern = Chem.MolFromSmarts(_GROUPS.get(name, group[:LONGEST]))
    if pattern is None or not pattern.GetNumAtoms():
        raise ToolError(f"Give SMARTS, or one of: {', '.join(_GROUPS)}.")
    return f"{compound} has {len(molecule(compound).GetSubstructMatches(pattern))} of {group}."


def draw_molecule(workspace: Path, compound: str, path: str = "molecule.svg") -> str:
    """Draw a compound, as an SVG file."""
    from rdkit.Chem.Draw import rdMolDraw2D

    canvas = rdMolDraw2D.MolDraw2DSVG(400, 300)
    rdMolDraw2D.PrepareAndDrawMolecule(canvas, molecule(compound))
    canvas.FinishDrawing()
    file = inside(workspace, path := f"{path.removesuffix('.svg')}.svg")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(canvas.GetDrawingText(), "utf-8")
    return f"Wrote {path}."
