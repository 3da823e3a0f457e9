"""The generated reference is current, and its sources leave nothing undescribed."""

import inspect
import re

import pytest

from tests.reference.files import GENERATORS, ROOT
from tests.reference.markdown import escape, table
from tests.released.surface import (
    HANDWRITTEN_PAGES,
    LISTED_MEMBERS,
    all_commands,
    promised_members,
    public_names,
    renew,
)
from townhall.api.study_schema import study_schema


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generated_file_is_up_to_date(name):
    is_current = (ROOT / name).read_text("utf-8") == GENERATORS[name]()
    assert is_current, "Run: python -m tests.reference"


def settings_in(schema, path):
    for name, setting in schema.get("properties", {}).items():
        yield f"{path}.{name}", setting
    for choice in schema.get("anyOf", ()):
        yield from settings_in(choice, path)


def test_every_setting_has_a_description():
    schema = study_schema()
    settings = dict(settings_in(schema, "study"))
    for name, definition in schema["definitions"].items():
        settings |= settings_in(definition, name)

    assert "polling.Question.options" in settings
    assert [name for name, setting in settings.items() if not setting.get("description")] == []


def test_every_public_class_and_function_has_a_docstring_of_its_own():
    def is_documented(value):
        # A dataclass with no docstring is given its signature as one.
        return value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(")

    assert [name for name, value in public_names().items() if not is_documented(value)] == []


def test_every_promised_method_has_a_docstring():
    classes = {name: value for name, value in public_names().items() if inspect.isclass(value)}
    undocumented = [
        f"{name}.{member}"
        for name, cls in classes.items()
        for member in promised_members(name, cls)
        if inspect.isfunction(method := getattr(cls, member, None)) and not inspect.getdoc(method)
    ]
    assert undocumented == []


def test_the_help_of_every_argument_and_option_is_in_sentences():
    fragments = [
        f"{name}: {parameter.name}"
        for name, command in all_commands()
        for parameter in command.params
        if not re.fullmatch(r"[A-Z].* .*\.", parameter.help or "")
    ]
    assert fragments == []


@pytest.mark.parametrize("name", LISTED_MEMBERS)
def test_the_listed_members_exist_and_are_all_that_is_promised(name):
    assert promised_members(name, public_names()[name]) == sorted(LISTED_MEMBERS[name].split())


def test_renewing_the_surface_refuses_to_drop_a_pinned_line(tmp_path):
    file = tmp_path / "surface.txt"
    file.write_text("Survey\nSurvey.gone\n")

    with pytest.raises(SystemExit, match=r"Survey\.gone"):
        renew(file)
    assert file.read_text() == "Survey\nSurvey.gone\n"


def test_a_generated_page_promises_nothing():
    assert [name for name in GENERATORS if ROOT / name in HANDWRITTEN_PAGES] == []


def test_the_python_page_leaves_out_internal_members():
    text = (ROOT / "docs/reference/python.md").read_text("utf-8")

    assert "#### Scope.embed" in text
    assert "#### Scope.complete" not in text


def test_a_docstring_cannot_break_a_table_or_become_html():
    text = table(["Meaning"], [[escape("A | B\nunder <5, or `<5`")]])

    assert text.splitlines()[2] == r"| A \| B under \<5, or `<5` |"
