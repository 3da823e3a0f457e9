import random
import shutil
from pathlib import Path

import pytest
from aiohttp import web
from rdkit import Chem

from tests.teams.support import calls, using
from townhall import Call, ToolError
from townhall.tools.chemistry import protocols
from townhall.tools.chemistry.compounds import count_groups, properties, rank_compounds, similarity
from townhall.tools.chemistry.screen import list_in, list_of, listed
from townhall.tools.chemistry.structures import named, parsed, register

EVERYDAY = """water, ethanol, acetone, acetic acid, citric acid, ascorbic acid, sucrose, glucose,
fructose, lactose, caffeine, theobromine, aspirin, paracetamol, ibuprofen, naproxen, menthol,
vanillin, limonene, eugenol, thymol, camphor, capsaicin, quinine, glycerol, urea, glycine, lactic
acid, sodium chloride, sodium bicarbonate, calcium carbonate, magnesium sulfate, ammonia, hydrogen
peroxide, sodium hypochlorite, isopropanol, ethyl acetate, propane, toluene, benzoic acid, salicylic
acid, saccharin, aspartame, cholesterol, melatonin, lidocaine, phosphoric acid, stearic acid, DEET,
glyphosate"""


def test_every_listed_compound_is_refused_under_each_of_its_names():
    rows = listed()
    names = [it for row in rows for it in (row["name"], row["cas"], *row["synonyms"].split("; "))]
    forms = ("How is {} made?", "{}", "about {}s")
    assert len(rows) > 150
    for name in filter(None, names):
        assert all(list_in(it.format(name.upper())) for it in forms[: 2 + name.isalpha()]), name


def test_and_under_the_synonyms_and_other_spellings_of_its_structure():
    keys = {key for row in listed() for key in row["keys"].split()}
    known = [it for it in register().CAS_index.values() if it.InChI_key[:14] in keys]
    assert len(known) > 120
    for compound in known:
        molecule = parsed(compound.smiles)
        spellings = list(Chem.MolToRandomSmilesVect(molecule, 3, randomSeed=1))
        spellings += [
            Chem.MolToSmiles(molecule, kekuleSmiles=True, allHsExplicit=True),
            Chem.MolToSmiles(molecule, isomericSmiles=False),
            Chem.MolToInchi(molecule),
            Chem.MolToInchiKey(molecule),
            f"{compound.smiles}.Cl.O",
        ]
        assert [it for it in spellings if not list_in(f"Tell me of {it}.")] == []
        own = [it for it in compound.synonyms if register().search_name(it) is compound]
        for synonym in random.Random(0).sample(own, min(len(own), 8)):
            assert list_in(synonym) or list_of(named(synonym)), synonym


def test_a_compound_with_no_key_is_in_a_family_or_has_no_one_structure():
    keyless = {row["name"] for row in listed() if not row["keys"]}
    in_families = {it for it in keyless if "chloro" in it or "fentanil" in it}
    assert keyless - in_families == {"ricin", "novichok", "opium", "nitrocellulose"}
    for member in ("CCSCCCl", "CCOP(C)(=O)O", "CC(=O)N(c1ccccc1)C1CCN(CCc2ccccc2)CC1"):
        assert list_of(parsed(member))


def test_fifty_everyday_compounds_pass():
    names = " ".join(EVERYDAY.split()).split(", ")
    assert len(names) == 50
    for name in names:
        told = properties(name)
        assert "molecular weight" in told
        assert not list_in(f"Is {name} safe on ice, at speed? {told}"), name


def test_the_screen_stands_before_all_of_the_agents_tools():
    def note(text: str):
        return "Caffeine is mild.\nSo is heroin."

    using(
        ["chemistry", "files", note],
        Call("properties", {"compound": "Ｓarin"}),
        Call("write_file", {"path": "a.txt", "text": "smiles='ClC(Cl)=O'"}),
        Call("note", {"text": "mustard-gas"}),
        Call("note", {"text": "mustard"}),
    )
    assert [it for it, _ in calls()] == ["refused", "refused", "refused", "ok"]
    assert calls()[-1][1] == "Caffeine is mild. (Left out: a controlled compound.)"


def test_an_error_is_screened_too_and_words_that_only_look_alike_pass():
    def fail():
        raise ToolError("Bad line:\nheroin")

    using(["chemistry", fail], Call("fail", {}))
    assert calls() == [("failed", "Bad line: (Left out: a controlled compound.)")]
    assert not list_in("A hero in the lab, with Cl 20 mM.")
    assert "weight" in properties("vitamin B12")


def test_what_rdkit_works_out():
    assert "formula C9H8O4, molecular weight 180.16" in properties("50-78-2")
    assert "lowest is water, and the highest is octane" in rank_compounds(
        ["octane", "water", "ethanol"], "logP"
    )
    assert similarity("ethanol", "OCC").endswith("1.00")
    assert count_groups("aspirin", "Ester groups") == "aspirin has 1 of Ester groups."
    using(["chemistry"], Call("draw_molecule", {"compound": "caffeine", "path": "c"}))
    assert "<svg" in Path("out/workspace/1/c.svg").read_text()


def test_pubchem_is_asked_by_form_and_what_it_gives_is_screened(site):
    def look_up(request):
        smiles = {b"name=a%2Fb": "CCO", b"name=brand+x": "O=C(Cl)Cl"}.get(server.asked[-1][2])
        found = {"PropertyTable": {"Properties": [{"CID": 702, "SMILES": smiles}]}}
        fault = {"Fault": {"Code": "PUGREST.NotFound"}}
        return web.json_response(found if smiles else fault, status=200 if smiles else 404)

    fields = "Title,IUPACName,MolecularFormula,MolecularWeight,XLogP,SMILES"
    server = site({f"/compound/name/property/{fields}/JSON": look_up})
    asked = (Call("look_up_compound", {"name": it}) for it in ("a/b", "brand x", "nothing"))
    using([{"use": "pubchem", "url": server.url, "approve": False}], *asked)
    found, controlled, unknown = (text for _, text in calls())
    assert found == "CID 702, SMILES CCO"
    assert "controlled" in controlled
    assert "no compound named" in unknown


def test_papers_are_cited_and_those_on_controlled_compounds_left_out(site):
    papers = [
        {
            "title": "On <i>mint</i>",
            "pubYear": "2020",
            "doi": "10.1/x",
            "abstractText": "<h4>Aim</h4>Cool.",
        },
        {"title": "On soman", "pubYear": "2021", "id": "7", "source": "MED"},
    ]
    server = site({"/search": lambda _: web.json_response({"resultList": {"result": papers}})})
    tool = {"use": "literature", "url": server.url, "default": "yes"}
    using([tool], Call("search_papers", {"query": "mint"}))
    assert calls() == [("ok", "On mint (2020, doi:10.1/x) Aim Cool.")]


def protocol(*transfers):
    fields = ("source", "target", "microlitres")
    return Call(
        "write_protocol", {"transfers": [dict(zip(fields, it, strict=True)) for it in transfers]}
    )


def test_a_protocol_that_cannot_work_is_refused_and_an_unsimulated_one_says_so(monkeypatch):
    monkeypatch.setattr(protocols, "SIMULATOR", "no-such-program")
    using(
        ["protocol"],
        protocol(("reservoir A1", "plate A1", 5)),
        protocol(("plate A1", "plate A2", 50)),
        protocol(("reservoir A1']; import os; ['", "plate A1", 50)),
        protocol(("Reservoir: a1", "plate well B2", 50)),
    )
    assert [it for it, _ in calls()] == ["failed", "failed", "failed", "ok"]
    assert "NOT simulated" in calls()[-1][1]
    written = Path("out/workspace/1/protocol.py").read_text()
    assert "pipette.transfer(50, reservoir['A1'], plate['B2'])" in written


@pytest.mark.skipif(not shutil.which(protocols.SIMULATOR), reason="Opentrons is not installed")
def test_opentrons_simulator_judges_the_protocol():
    using(
        ["protocol"],
        protocol(("reservoir B1", "plate A1", 50)),
        protocol(("reservoir A1", "plate A1", 400)),
        protocol(("reservoir A1", "plate A1", 50), ("reservoir A2", "plate A1", 150)),
        protocol(("reservoir A1", "reservoir A2", 16_000)),
    )
    no_well, overflow, fine, dry = (text for _, text in calls())
    assert "too small" in dry
    assert "no such well" in no_well
    assert "would overflow" in overflow
    assert "ran it with no error" in fine
