import datetime
import json
from collections import Counter
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import townhall
from tests.support import load, people, read_csv, refusal, run, run_on, varied
from townhall.core.model import Embedding
from townhall.models.embedded import embedder

FIELDS = {"mood": ["good", "bad", "mixed"], "stars": {"min": 1, "max": 5}, "text": "A review"}


def dataset(records=12, **more):
    usual = {"fields": FIELDS, "task": "A review", "check_labels": False}
    return townhall.Dataset(people=people(5), records=records, **usual | more)


def records(folder="out"):
    return [json.loads(line) for line in Path(folder, "records.jsonl").read_bytes().splitlines()]


def writer(write):
    def script(request):
        if request.path[0] != "record":
            return varied(request)
        return {"mood": "good", "stars": 3, "text": write(request)}

    return script


def fresh(request):
    return varied(townhall.Request(messages=request.messages, seed=request.seed))


@settings(max_examples=8)
@given(st.integers(1, 30), st.integers(0, 100), st.integers(0, 99))
def test_quotas_are_met_to_the_nearest_record(tmp_path_factory, number, good, seed):
    out, study = (
        tmp_path_factory.mktemp("out"),
        dataset(number, quotas={"Mood": {"GOOD": f"{good}%"}, "stars": "even"}),
    )
    assert run(study, out, writer(fresh), seed=seed)[0].summary["missing"] == 0
    moods, stars = (Counter(it[name] for it in records(out)) for name in ("mood", "stars"))
    assert abs(moods["good"] - number * good / 100) < 1
    assert abs(moods["bad"] - moods["mixed"]) <= 1
    assert all(abs(stars[n] - number / 5) < 1 for n in range(1, 6))


def test_writers_are_told_their_label_and_no_two_prompts_are_alike():
    _, requests = run(dataset(quotas=["mood"]), "out", writer(fresh))
    prompts = {r.path[1]: r.text for r in requests if r.path[0] == "record"}
    assert len(set(prompts.values())) == 12
    assert all(f"mood: {it['mood']}" in prompts[str(n)] for n, it in enumerate(records(), 1))


def test_duplicates_are_written_again_and_invalid_replies_asked_again():
    def script(request):
        if request.path[-2:] == ("take 2", "attempt 1"):
            return {"mood": "good", "stars": 9, "text": "Too many stars"}
        return writer(lambda r: "Just the same." if "take 1" in r.path else fresh(r))(request)

    found = run(dataset(), "out", script)[0].summary
    assert found["discarded"]["duplicate"] == 11
    assert found["missing"] == 0
    assert len({it["text"] for it in records()}) == 12
    assert {it["stars"] for it in records()} == {3}


def test_a_model_that_only_repeats_itself_gives_a_short_dataset_that_says_so():
    results, _ = run(dataset(4, quotas=["mood"]), "out", writer(lambda request: "The same."))
    assert results.summary["missing"] == 3
    assert len(records()) == 1
    assert "quotas are not met" in repr(results)


def test_a_text_that_belies_its_label_is_rewritten_twice_and_then_marked():
    def script(request):
        return "good" if request.options else writer(fresh)(request)

    found = run(dataset(6, quotas=["mood"], check_labels=True), "out", script)[0].summary
    assert found["discarded"]["label"] == 4 * 2
    assert found["doubted"] == [n for n, it in enumerate(records(), 1) if it["mood"] != "good"]


def test_a_stopped_run_ends_as_an_unbroken_one_does():
    study = dataset(quotas=["mood"])
    _, whole = run(study, "whole", writer(fresh))
    partial, first = run(study, "out", writer(fresh), max_calls=15, concurrency=2)
    assert partial.complete is False
    assert 0 < len(records()) < 12
    _, rest = run(study, "out", writer(fresh))
    assert records() == records("whole")
    assert len(first) + len(rest) == len(whole)


def test_formulas_and_markup_stay_text():
    run(dataset(1), "out", writer(lambda request: "=HYPERLINK(1) <b>"))
    assert read_csv("out/records.csv")[0]["text"] == "'=HYPERLINK(1) <b>"
    assert "(1) &lt;b&gt;" in Path("out/report.html").read_text()


class Turn(BaseModel):
    speaker: Literal["customer", "agent"]
    text: str = Field(description="What they say", max_length=200)


class Dialogue(BaseModel):
    solved: bool
    day: datetime.date
    refund: float | None = Field(ge=0)
    turns: list[Turn] = Field(min_length=2, max_length=4)


def test_a_pydantic_class_is_a_shape():
    def script(request):
        if request.path[0] != "record":
            return varied(request)
        turns = [{"speaker": "agent", "text": fresh(request)[:150]}] * 2
        return {"day": "2020-02-03", "refund": None, "turns": turns}

    study = dataset(4, fields=Dialogue, quotas=["solved"])
    assert townhall.estimate(study, model=townhall.ScriptedModel(script)).usage.calls == 2 + 4 * 2
    _, requests = run(study, "out", script)
    assert sorted(Dialogue(**it).solved for it in records()) == [False, False, True, True]
    assert "What they say" in requests[-1].text
    assert json.loads(read_csv("out/records.csv")[0]["turns"]) == records()[0]["turns"]


class Tree(BaseModel):
    kids: list["Tree"]


def test_a_schema_without_end_is_refused():
    with pytest.raises(townhall.InputError, match="refers to itself"):
        dataset(fields=Tree)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("fields: {a: [x, y]}", "line 5: add a field of free text"),
        ("fields: {t: , a: [x, y]}\nquotas: {b: even}", "line 6: 'b' is no field"),
        ("fields: {t: , a: [x, y]}\nquotas: {a: {z: 50%}}", "'z' does not fit"),
        ("fields: {t: , a: [x, y]}\nquotas: {a: {x: 3, y: 3}}", "add up to 6, not to 10"),
        ("fields: {t: , a: [x, y]}\nquotas: {a: {x: 20%, y: 20%}}", "add up to 100%"),
        ("fields: {t: {many: 1000}}", "limit of 8,000 tokens"),
        ("fields: {t: {min: 5, max: 1}}", "min must not be above max"),
        ("fields: {type: object, properties: {t: {pattern: a}}}", "'pattern' cannot be enforced"),
    ],
)
def test_mistakes_are_named(more, message):
    with pytest.raises(townhall.InputError, match=message):
        load(f"kind: dataset\npeople: [{{age: 3}}]\ntask: T\nrecords: 10\n{more}")


def test_a_server_without_embeddings_has_them_made_on_this_machine(serve, monkeypatch):
    class Local:
        def __init__(self, threads):
            pass

        def embed(self, texts):
            embedded.extend(texts)
            return Embedding(vectors=(tuple(float(n == len(embedded)) for n in range(30)),))

    embedded, server = [], serve()
    monkeypatch.setattr(embedder, "Embedder", Local)
    monkeypatch.setattr(type(server), "embeddings", lambda *_: refusal(501, "Not supported"))
    assert run_on(serve(), dataset(3), "out").complete
    assert set(embedded) >= {it["text"] for it in records()}


def test_records_with_little_text_may_share_it():
    def script(request):
        return (
            {"city": "Oslo", "spend": request.seed} if "record" in request.path else varied(request)
        )

    fields = {"city": None, "spend": "integer", "stars": {"type": "integer", "options": [1, 5]}}
    results, _ = run(dataset(fields=fields, quotas="stars"), "out", script)
    assert sorted(results.records()["stars"]) == [1] * 6 + [5] * 6


def test_a_model_that_refuses_everything_is_not_asked_for_ever():
    results, requests = run(dataset(subjects="Tea"), "out", lambda request: "I can't help.")
    assert not results.complete
    assert len(requests) <= 12 * 5 + 3  # Five tries each, and a control.
