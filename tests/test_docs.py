"""Every example in the README and the manual runs, with the stand-in server for a model."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import townhall
from townhall.api import model_choice as players
from townhall.cli import app
from townhall.engine.templates import write_template

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|yaml|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return EXAMPLE.findall(page.read_text("utf-8"))


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, serve, monkeypatch):
    url, resolve = serve().url, players.resolve

    def stand_in(*_, **__):
        model = resolve("m", base_url=url)
        model.profile.name = "local"
        return model

    monkeypatch.setattr(players, "resolve", stand_in)
    if page.name != "README.md":  # The manual builds on the README's `townhall new survey mine`.
        write_template("survey", Path("mine"))

    for number, (language, text) in enumerate(examples(page)):
        if language == "python":
            exec(compile(text, page.name, "exec"), {})
        elif language == "yaml":
            Path("study.yaml").write_text(text, "utf-8")
            assert townhall.run(townhall.load_study("study.yaml"), out=f"run{number}").complete
        else:
            for line in text.splitlines():
                done = CliRunner().invoke(app, shlex.split(line)[2:], input="Hello\n")
                assert done.exit_code == 0, (line, done.output, done.exception)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_flag_of_run_and_every_public_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    flags = set(re.findall(r"--[a-z-]+", CliRunner().invoke(app, ["run", "--help"]).output))
    assert [name for name in (*flags - {"--help"}, *townhall.__all__) if name not in manual] == []
