import pytest
from hypothesis import given
from hypothesis import strategies as st

from townhall.people.conditions import explain_misfit, matches

WORK = ["Employed", "Not in labor force", "Farming, fishing and forestry", "Sick or disabled"]


@pytest.mark.parametrize(
    ("condition", "met", "unmet"),
    [
        ("female", "Female", "Male"),
        ("18-29", "29", "30"),
        ("18 to 29", "18 - 24", "25 - 34"),
        ("between 18 and 29", "18", "17"),
        ("under 30", "29.5", "30"),
        (">= 9", "10 - Extremely likely", "8"),
        ("65+", "80 or older", "64"),
        ("at least $50k", "$150,000 or more", "$40,000 to $49,999"),
        ("not Rent", "Own", "Rent"),
        ("not Rent", "Own", ""),
        ("!= 3", "4", "3"),
        ("blank", "", "0"),
        ("not blank", "0", ""),
        ("Red or Blue", "Green; Blue", "Green; Black"),
        ("under 25, 65 or more", "70", "40"),
        ("not Red or Blue", "Green", "Blue"),
        ("Not too happy", "Not too happy", "Very happy"),
        ("Sick or disabled", "Sick or disabled", "Well"),
    ],
)
def test_a_condition(condition, met, unmet):
    assert matches(condition, met)
    assert not matches(condition, unmet)


@given(st.lists(st.sampled_from(WORK), min_size=1, unique=True), st.booleans(), st.booleans())
def test_a_known_value_means_itself_whatever_it_looks_like(chosen, lower, denied):
    condition = "not " * denied + " or ".join(chosen)
    condition = condition.lower() if lower else condition
    assert explain_misfit(condition, WORK) is None
    for value in WORK:
        assert matches(condition, value, WORK) == ((value in chosen) != denied)


def test_a_slip_is_named():
    assert "Did you mean 'Employed'" in explain_misfit("Emploied", WORK)
    assert "'30-44' is only partly within" in explain_misfit("under 40", ["18-29", "30-44"])
    assert explain_misfit("60+", ["45-60", "> 60"]) is None
    assert explain_misfit("under 30", WORK)
