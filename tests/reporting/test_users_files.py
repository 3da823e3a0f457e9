"""Townhall changes only what it wrote."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.support import COLOURS, WHY, cli, discussion, people, run, survey, varied
from townhall import Assistant, Call, InputError, Team
from townhall.core.written import RECORD, SET_ASIDE, replace_files

pytestmark = pytest.mark.usefixtures("no_charts")


def write(path, text="Mine."):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


def read(path):
    return Path(path).read_text("utf-8")


def test_a_report_does_not_replace_the_real_pilot():
    run(survey(), "run")
    write("answers.csv", "id,colour\n1,Red\n")
    done = cli("report", "run", "--out", ".")
    assert done.returncode == 2
    assert "answers.csv is in the way" in done.stderr
    assert read("answers.csv") == "id,colour\n1,Red\n"
    assert not Path("report.html").exists()


def test_simulated_answers_are_not_taken_for_real_ones():
    run(survey(), "run")
    with pytest.raises(InputError, match="holds simulated answers"):
        run(survey(observed="run/answers.csv"), "next")


@pytest.mark.parametrize("name", ["report.html", "results.json", "deliverable.md"])
def test_a_run_into_the_users_folder_is_refused_before_any_call(name):
    write(f"mine/{name}")
    model = townhall.ScriptedModel(varied)
    with pytest.raises(InputError, match=f"{name} is in the way"):
        townhall.run(discussion(), model=model, out="mine", quiet=True)
    assert model.requests == []
    assert [path.name for path in Path("mine").iterdir()] == [name]


def test_a_report_leaves_a_file_that_it_never_wrote():
    results, _ = run(discussion(), "run")
    write("run/deliverable.md")
    results.write()
    assert read("run/deliverable.md") == "Mine."


def test_an_edited_output_is_set_aside_with_a_message(caplog):
    for text, name in (("First.", "answers.csv"), ("Second.", "answers-2.csv")):
        run(survey(), "run")
        write("run/answers.csv", text)
        run(survey(), "run")
        assert read(f"run/{SET_ASIDE}/{name}") == text
        assert f"was moved to run/{SET_ASIDE}/{name}" in caplog.text
    assert "colour" in read("run/answers.csv")


def test_a_link_in_place_of_an_output_is_not_written_through():
    run(survey(), "run")
    write("precious.txt")
    Path("run/report.html").unlink()
    Path("run/report.html").symlink_to(Path("precious.txt").resolve())
    run(survey(), "run")
    assert read("precious.txt") == "Mine."


def test_a_report_can_be_written_twice_to_one_folder():
    results, _ = run(survey(), "run")
    results.write("copy")
    results.write("copy", by="sex")
    assert sorted(path.name for path in Path("copy").glob("[!.]*")) == sorted(
        ["report.html", "results.json", "answers.csv", "probabilities.csv"]
    )


def test_a_report_is_not_written_into_another_run():
    results, _ = run(survey(), "run")
    run(survey(4), "other")
    with pytest.raises(InputError, match="holds another run"):
        results.write("other")


def test_exports_follow_an_edit():
    import openpyxl

    results, _ = run(survey(questions=[COLOURS]), "run")
    results.write(excel=True, charts=True)
    run(survey(5, questions=[COLOURS | {"id": "hue"}]), "run")
    assert openpyxl.load_workbook("run/results.xlsx")["Answers"].max_row == 6
    assert sorted(path.name for path in Path("run/charts").iterdir()) == ["1-hue.png", "1-hue.svg"]


def test_outputs_of_another_kind_are_removed():
    results, _ = run(survey(questions=[WHY]), "run")
    results.write(excel=True)
    run(discussion(), "run")
    left = {path.name for path in Path("run").glob("[!.]*")}
    assert left == {"run.db", "report.html", "results.json", "transcript.jsonl"}


def test_outputs_with_no_record_are_set_aside_if_they_differ():
    results, _ = run(survey(questions=[WHY]), "run")
    results.write(excel=True)
    Path("run", RECORD).unlink()
    run(discussion(), "run")
    moved = {path.name for path in Path("run", SET_ASIDE).iterdir()}
    assert moved >= {"report.html", "results.json", "answers.csv", "results.xlsx"}


def test_a_record_cannot_remove_a_file_outside_its_folder():
    results, _ = run(survey(), "run")
    results.write("copy")
    record = json.loads(read(f"run/{RECORD}"))
    digest = record["outputs"]["report.html"]
    for name in ("../copy/report.html", str(Path("copy/report.html").resolve())):
        record["outputs"][name] = digest
    write(f"run/{RECORD}", json.dumps(record))
    results.write()
    assert Path("copy/report.html").exists()


def test_saved_people_and_agents_replace_only_their_own_files():
    for size in (2, 3):
        townhall.draw(people(size)).save("panel.csv")
        Assistant(role=f"Count to {size}.").save("agent.yaml")
    assert "Count to 3." in read("agent.yaml")
    write("customers.csv")
    with pytest.raises(InputError, match="in the way"):
        townhall.draw(people(2)).save("customers.csv")
    write("agent.yaml")
    with pytest.raises(InputError, match="in the way"):
        Assistant().save("agent.yaml")


def test_a_site_is_exported_again_around_the_users_files():
    run(survey(), "run")
    cli("view", "run", "--export", "site")
    write("site/api/notes.txt")
    assert cli("view", "run", "--export", "site").returncode == 0
    assert read("site/api/notes.txt") == "Mine."
    write("site/index.html")
    assert cli("view", "run", "--export", "site").returncode == 2
    assert read("site/index.html") == "Mine."


class TestWorkspace:
    @staticmethod
    def work(role):
        def script(request):
            if "Wrote" in request.text:
                return "Done."
            return Call("write_file", {"path": "src/app.py", "text": role})

        agent = Assistant(role=role, tools="files", max_steps=1)
        run(Team(agents=[agent], task="Write it.", max_turns=1), "run", script)

    def test_is_replaced_if_it_is_untouched(self):
        self.work("First.")
        self.work("Second.")
        assert read("run/workspace/1/src/app.py") == "Second."
        assert not Path("run", SET_ASIDE).exists()

    @pytest.mark.parametrize("name", ["src/app.py", "notes.md", ".git/HEAD"])
    def test_is_set_aside_if_the_user_worked_in_it(self, name):
        self.work("First.")
        write(f"run/workspace/1/{name}")
        self.work("Second.")
        assert read(f"run/{SET_ASIDE}/workspace/1/{name}") == "Mine."
        assert read("run/workspace/1/src/app.py") == "Second."


NAMES = st.sampled_from(["a", "b.csv", "inner/c"])
STEPS = st.lists(st.one_of(NAMES, st.sets(NAMES)), max_size=8)


@given(steps=STEPS, holds_run=st.booleans())
def test_no_order_of_writes_loses_a_file_of_the_users(tmp_path_factory, steps, holds_run):
    """A step is the user writing one file, or Townhall replacing its group with a set of them."""
    folder = tmp_path_factory.mktemp("folder")
    if holds_run:
        write(folder / "run.db", "")
    for number, step in enumerate(steps):
        if isinstance(step, str):
            write(folder / step, f"user {number}")
            continue
        before = {text for text in texts_in(folder) if text.startswith("user")}
        try:
            with replace_files(folder, "group", "") as drafts:
                for name in sorted(step):
                    drafts.add(name, f"ours {number}")
        except InputError:
            assert not holds_run
        else:
            assert all(read(folder / name) == f"ours {number}" for name in step)
            assert {text for text in texts_in(folder) if "ours" in text} <= {f"ours {number}"}
        assert before <= texts_in(folder)


def texts_in(folder):
    return {read(path) for path in folder.rglob("[!.]*") if path.is_file()}
