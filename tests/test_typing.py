"""Editors and type checkers know the keywords of every public class, and accept the manual."""

import ast
import inspect
import json
import re
import shutil
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import pytest

import townhall
from tests.test_docs import PAGES, ROOT, read_examples
from townhall.core.data import Data
from townhall.tools.function_spec import FunctionSpec, ToolKeywords

SETTINGS_CLASSES = [
    public
    for public in (getattr(townhall, name) for name in townhall.__all__)
    if inspect.isclass(public) and issubclass(public, Data) and not inspect.isabstract(public)
]

HEADER = """\
from pathlib import Path
from typing import assert_type

import pandas
from pydantic import BaseModel

from townhall import Assistant, Person, Population, Question, Survey, Team, UserProxy, run, tool

class Outcome(BaseModel):
    refunded: float

"""
MISTAKES = [
    'Assistant(nmae="Ana")',
    'Team(agents=[Assistant()], max_turns="ten")',
    "tool(aprove=True)",
    'Team(agents=[Assistant()], pattern="paralel")',
    'Survey(people="people.csv")',
    'Survey(people=200, questions=["Why?"])',
    'Question(text="Which?", choices=["Tea", "Coffee"])',
    'Population(file="people.csv", sample="all")',
    "Assistant(result=Outcome(refunded=1))",
    "run(Team(agents=Assistant(result=Outcome))).result_as(Outcome).refund",
]
LOOSE_BUT_RIGHT = [
    'Survey(people=Path("people.csv"), questions=["Why?", {"text": "How?"}], by="age")',
    'Survey(people={"file": "people.csv", "sample": 5}, questions=[Question(text="Why?")])',
    'Survey(people=[Person(age=34), {"age": 58}], questions=["Why?"], observed=None)',
    'Survey(people=pandas.DataFrame(), questions=["Why?"], memory=True, strategy="direct")',
    'Question(text="How many?", options=[1, 2, "More"], only_if={"age": 30})',
    'Population(population="us-adults", sample=4, quotas={"sex": {"Female": 0.5, "Male": "50%"}})',
    'Team(agents=[Assistant(tools=len), UserProxy(runs="python"), "saved", print], until="DONE")',
    "assert_type(run(Team(agents=Assistant(result=Outcome))).result_as(Outcome), Outcome)",
]


def declared_constructor(settings_class):
    """Return the parameters of the `__init__` that only type checkers see."""
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(settings_class))))
    (constructor,) = (
        node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "__init__"
    )
    return constructor.args


@pytest.mark.parametrize("settings_class", SETTINGS_CLASSES)
def test_the_typed_keywords_are_the_fields(settings_class):
    parameters = declared_constructor(settings_class)
    is_required = {
        keyword.arg: default is None
        for keyword, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    }
    fields = settings_class.model_fields

    assert is_required == {name: field.is_required() for name, field in fields.items()}


def test_only_a_person_takes_other_keywords():
    open_classes = [public for public in SETTINGS_CLASSES if declared_constructor(public).kwarg]

    assert open_classes == [townhall.Person]


def test_the_keywords_of_the_tool_decorator_are_a_function_tools_settings():
    assert {*ToolKeywords.__annotations__, "function"} == set(FunctionSpec.model_fields)


def run_mypy(command, folder):
    """Check with the project's own settings, so that the cache of its last check serves."""
    for program in folder.glob("*.py"):
        with program.open("a", encoding="utf-8") as file:  # A script needs no annotations.
            file.write("\n# mypy: allow-untyped-defs, allow-untyped-calls, allow-any-generics\n")
    finished = subprocess.run([command, "src", folder], cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 1, finished.stdout + finished.stderr
    errors = re.findall(r"^(.+?):(\d+): error: (.*)", finished.stdout, re.MULTILINE)
    return [(file, line, message) for file, line, message in errors if not file.startswith("src")]


def run_pyright(command, folder):
    finished = subprocess.run(
        [command, "--outputjson", "--pythonpath", sys.executable, "."],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1, finished.stdout + finished.stderr
    return [
        (problem["file"], problem["range"]["start"]["line"] + 1, problem["message"])
        for problem in json.loads(finished.stdout)["generalDiagnostics"]
        if problem["severity"] == "error"
    ]


@pytest.mark.parametrize(("checker", "check"), [("mypy", run_mypy), ("pyright", run_pyright)])
def test_a_checker_catches_every_mistake_and_accepts_every_example(checker, check, tmp_path):
    beside_python = shutil.which(checker, path=Path(sys.executable).parent)
    if not (command := beside_python or shutil.which(checker)):
        pytest.skip(f"{checker} is not on PATH")
    programs = {"mistakes": HEADER + "\n".join(MISTAKES)}
    programs["loose"] = HEADER + "\n".join(LOOSE_BUT_RIGHT)
    for page in PAGES:
        for example in read_examples(page):
            if example.language == "python":
                name = re.sub(r"\W", "_", f"{page.stem}_line_{example.line}")
                programs[name] = example.code
    for name, code in programs.items():
        (tmp_path / f"{name}.py").write_text(code, "utf-8")

    errors = defaultdict(dict)
    for file, line, message in check(command, tmp_path):
        name = Path(file).stem
        errors[name][programs[name].splitlines()[int(line) - 1]] = message
    caught = errors.pop("mistakes", {})

    assert sorted(caught) == sorted(MISTAKES)
    assert not errors, json.dumps(errors, indent=2)
