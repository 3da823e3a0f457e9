"""The JSON Schema takes all that we show, and finds the usual slips."""

import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import townhall
from tests.support import cli
from tests.test_docs import PAGES, ROOT, read_examples

TEMPLATES = sorted(Path(townhall.__file__).parent.glob("studies/*/templates/*/study.yaml"))
SCHEMA = json.loads((ROOT / "study.schema.json").read_bytes())


def faults(text):
    errors = jsonschema.Draft7Validator(SCHEMA).iter_errors(YAML(typ="safe").load(text))
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


def test_the_published_schema_is_the_current_one():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert json.loads(cli("schema").stdout) == SCHEMA, "Run: python -m tests.reference"


def test_every_template_and_every_example_fits():
    texts = [file.read_text("utf-8") for file in TEMPLATES]
    examples = [example for page in PAGES for example in read_examples(page)]
    texts += [example.code for example in examples if example.language == "yaml"]
    assert len(texts) > 40
    assert [fault for text in texts for fault in faults(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "{kind: survey, people: a.csv, questions: [Why]}",
        "{kind: team, agents: [A], sandbox: monty}",
        "{kind: usability, people: a.csv, url: shop.html, tasks: [Buy tea]}",
    ],
)
def test_a_short_form_is_accepted(text):
    assert faults(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "{kind: poll}",
        "{kind: survey, people: a.csv}",
        "{kind: survey, people: {fiel: a.csv}, questions: [Why]}",
        "{kind: survey, people: a.csv, questions: [{text: Why, optons: [A, B]}]}",
        "{kind: discussion, people: a.csv, topic: Tea, rounds: 0}",
        "{kind: team, agents: [{name: A, rol: Write}]}",
        "{kind: team, agents: [{tools: [{use: search, result: 3}]}]}",
        "{kind: team, agents: [{strategy: {use: plan, samples: 3}}]}",
        "{kind: team, agents: [A], pattern: chatt}",
    ],
)
def test_a_slip_is_found(text):
    assert faults(text)
