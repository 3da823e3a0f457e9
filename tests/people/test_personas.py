import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from townhall.people import Population, gather

ANA = {
    "name": "Ana Ruiz",
    "age": 41,
    "long_term_goals": ["Open a shop.", "Sleep more."],
    "occupation": {"title": "Baker", "employer": None},
    "likes": ["Rye"],
    "relationships": [{"name": "Bo", "description": "A lodger."}],
}
TREES = st.recursive(
    st.text("abcdefg", min_size=3, max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
)


def write(name, persona, kind="TinyPerson"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"type": kind, "persona": persona}, indent=2), "utf-8")
    return name


def people(**settings):
    return gather(Population(**settings), 0).listing


def leaves(tree):
    if isinstance(tree, str):
        return [tree]
    return [x for item in (tree.values() if isinstance(tree, dict) else tree) for x in leaves(item)]


@given(TREES, TREES)
def test_nothing_is_dropped_from_a_persona_or_a_fragment(own, added):
    persona = write("a.agent.json", {"name": "A", "own": own})
    (person,) = people(file=persona, fragments=write("f.json", {"added": added}, "Fragment"))
    assert all(leaf in person.describe() for leaf in leaves([own, added]))


def test_one_file_a_list_or_a_folder():
    files = [write("cast/ana.agent.json", ANA), write("cast/bo.agent.json", {"likes": "Oats"})]
    write("cast/x.agent.fragment.json", {}, "Fragment")
    ana, bo = people(file="cast")
    assert [ana, bo] == people(file=files)
    assert townhall.Discussion(people=files, topic="Tea?").prepare_and_check(0).people[0] == ana
    assert people(file=write("ana.json", ANA)) == [ana]
    assert ana.id == "ana"
    assert ana.name == "Ana Ruiz"
    assert ana.goals == ("Open a shop.; Sleep more.",)
    assert ana.traits["relationships"] == "name: Bo, description: A lodger."
    assert people(file="cast", columns=["occupation"], where={"age": "40+"})[0].traits == {
        "occupation.title": "Baker",
        "occupation.employer": "",
    }


def test_a_fragment_appends_and_fills_but_never_overwrites():
    file = write("ana.agent.json", ANA)
    more = {"likes": ["Rye", "Jam"], "age": 41, "occupation": {"employer": "Herself"}}
    (ana,) = people(file=file, fragments=[write("f.fragment.json", more, "Fragment")] * 2)
    assert ana.traits["likes"] == "Rye; Jam"
    assert ana.traits["occupation.employer"] == "Herself"
    with pytest.raises(townhall.InputError, match="sets age to '20', but person ana has '41'"):
        people(file=file, fragments={"traits": {"age": 20}})


def test_a_fragment_goes_to_an_exact_share_of_those_who_meet_its_condition():
    picky = {"traits": {"manner": ["picky"]}, "share": "1/3", "where": {"job": "cook"}}
    found = people(traits={"job": ["cook", "clerk"]}, fragments=[picky], sample=18)
    assert [p.traits["job"] for p in found if p.traits["manner"]] == ["cook"] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"type": "Fragment", "persona": {}}', "List it under fragments"),
        ('{"type": "TinyPerson",\n"persona": {"a": 1,}}', "line 2: this is not JSON"),
        ('{"type": "TinyPerson", "persona": []}', "should hold an object"),
        ('{"name": "Ana"}', "is not a persona"),
        ('{"persona": ' + '{"a": ' * 30 + "1" + "}" * 31, "limit of 20 levels"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_persona_names_the_cause(text, message):
    Path("a.agent.json").write_text(text, "utf-8")
    with pytest.raises(townhall.InputError, match=message):
        people(file="a.agent.json")


@pytest.mark.parametrize("file", ["cast/ana.json", "cast/ana.agent.json", "cast"])
def test_a_persona_as_saved_in_2024(file):
    own = {"age": 34, "routines": [{"routine": "Walks early."}], "current_location": "Home"}
    saved = {"json_serializable_class_name": "TinyPerson", "name": "Ana", "_configuration": own}
    Path("cast").mkdir()
    Path(file if "." in file else "cast/ana.json").write_text(json.dumps(saved), "utf-8")
    (ana,) = people(file=file, columns=["name", "age", "routines"])
    assert ana.told() == {"name": "Ana", "age": "34", "routines": "routine: Walks early."}


def test_a_list_of_personas_in_one_file():
    cast = [{"type": "TinyPerson", "persona": {"name": name, "age": 30}} for name in ("Ana", "Bo")]
    Path("cast.json").write_text(json.dumps(cast), "utf-8")
    assert [person.id for person in people(file="cast.json")] == ["Ana", "Bo"]
