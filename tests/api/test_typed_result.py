"""A team's result comes back as an instance of the user's own class."""

import datetime

import pytest
from pydantic import BaseModel, ConfigDict, Field, computed_field, field_validator

import townhall


class Outcome(BaseModel):
    model_config = ConfigDict(extra="forbid")

    refunded: float
    paid_on: datetime.date


class InCents(BaseModel):
    refunded: float

    @field_validator("refunded")
    @classmethod
    def convert(cls, dollars):
        return dollars * 100


class Renamed(BaseModel):
    refunded: float = Field(default=0, serialization_alias="Refund")


class Computed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    refunded: float

    @computed_field
    def is_large(self) -> bool:
        return self.refunded > 10


def run_team(folder, result_type, values, **options):
    model = townhall.ScriptedModel(
        lambda request: townhall.Call("finish", values) if request.tools else "Done."
    )
    team = townhall.Team(agents=townhall.Assistant(result=result_type), task="Refund my kettle.")
    return townhall.run(team, model=model, out=folder, quiet=True, **options)


VALUES = {"refunded": 42.5, "paid_on": "2026-03-01"}


def test_the_result_is_an_instance_also_when_the_run_is_opened_later(tmp_path):
    run_team(tmp_path, Outcome, VALUES)

    outcome = townhall.Results(tmp_path).result_as(Outcome)

    assert outcome == Outcome(refunded=42.5, paid_on=datetime.date(2026, 3, 1))


def test_the_ending_still_holds_plain_json(tmp_path):
    assert run_team(tmp_path, Outcome, VALUES).ended.result == VALUES


@pytest.mark.parametrize("result_type", [InCents, Renamed, Computed])
def test_a_class_that_does_not_read_what_it_writes_gets_the_same_instance(result_type, tmp_path):
    results = run_team(tmp_path, result_type, {"refunded": 42.5})

    assert results.result_as(result_type) == result_type(refunded=42.5)


@pytest.mark.parametrize("result_type", [InCents, Renamed, Computed])
def test_so_does_one_that_was_asked_for_after_the_chat(result_type, tmp_path):
    model = townhall.ScriptedModel(
        lambda request: '{"refunded": 42.5}' if request.schema and not request.tools else "Done."
    )
    agent = townhall.Assistant(result=result_type)
    team = townhall.Team(agents=agent, task="Refund my kettle.", max_turns=1)
    results = townhall.run(team, model=model, out=tmp_path, quiet=True)

    assert results.result_as(result_type) == result_type(refunded=42.5)


def test_another_class_is_refused_with_the_field_that_does_not_fit(tmp_path):
    results = run_team(tmp_path, Renamed, {"refunded": 42.5})

    with pytest.raises(townhall.InputError, match="Outcome cannot read the team's result"):
        results.result_as(Outcome)


def test_a_team_with_no_result_says_so(tmp_path):
    results = run_team(tmp_path, None, {})

    with pytest.raises(townhall.TownhallError, match="ended without a result"):
        results.result_as(Outcome)


def test_an_unfinished_run_says_so(tmp_path):
    results = run_team(tmp_path, Outcome, VALUES, max_calls=0)

    with pytest.raises(townhall.TownhallError, match="no result yet"):
        results.result_as(Outcome)
