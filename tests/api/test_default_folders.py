"""Which folder a run gets when its user names none, and that nothing live is served stale."""

import asyncio
import json
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

import townhall
from tests.support import COLOURS, WHY, cli, people, varied
from townhall import Assistant, Call, ScriptedModel, Survey, Team

pytestmark = pytest.mark.usefixtures("no_charts")


@dataclass
class Deps:
    user: str


def address(deps: Deps) -> str:
    """Give the customer's address."""
    return f"{deps.user}'s house"


def read_note() -> str:
    """Read the note."""
    return Path("note.txt").read_text("utf-8")


def call_the_tool(request):
    return Call(request.tools[0].name, {}) if request.tools else "Done."


def team_with(tool):
    return Team(agents=[Assistant(tools=[tool], relays=True)], task="What is it?", max_turns=1)


def run(study, script=call_the_tool, **options):
    return townhall.run(study, model=ScriptedModel(script), quiet=True, **options)


def write_study(path, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(settings), "utf-8")


def folders():
    return sorted(path.name for path in Path("runs").iterdir())


@pytest.fixture
def command(serve):
    server = serve()

    def start(*arguments):
        return cli(*arguments, "--model", "m", "--base-url", server.url)

    start.server = server
    return start


def test_each_customer_gets_the_result_of_their_own_tool():
    run(team_with(partial(address, Deps("alice"))))
    assert run(team_with(partial(address, Deps("bob")))).ended.answer == "bob's house"


def test_a_tool_reads_its_file_again():
    for text in ("old", "new"):
        Path("note.txt").write_text(text, "utf-8")
        assert run(team_with(read_note)).ended.answer == text


def test_a_named_folder_continues_its_run():
    for text in ("old", "new"):
        Path("note.txt").write_text(text, "utf-8")
        assert run(team_with(read_note), out="named").ended.answer == "old"


def test_a_function_agent_is_called_again():
    def clerk(messages):
        return read_note()

    for text in ("old", "new"):
        Path("note.txt").write_text(text, "utf-8")
        assert run(Team(agents=[clerk], task="Well?", max_turns=1)).ended.answer == text


def test_a_person_is_asked_again():
    team = Team(agents=[townhall.UserProxy()], task="Who are you?", max_turns=1)
    for name in ("Alice", "Bob"):
        said = run(team, on_question=lambda _, name=name: name).transcript()["text"]
        assert name in list(said)


def test_a_program_does_not_continue_the_unfinished_run_of_someone_else(capsys):
    Path("note.txt").write_text("text", "utf-8")
    first = townhall.run(team_with(read_note), model=ScriptedModel(call_the_tool), max_calls=0)
    assert "The same call with out='runs/team' continues" in capsys.readouterr().err
    assert run(team_with(read_note)).folder != first.folder


def test_live_runs_that_start_together_get_a_folder_each():
    async def serve_everyone():
        teams = (team_with(partial(address, Deps(user))) for user in "abc")
        model = partial(ScriptedModel, call_the_tool)
        runs = (townhall.run_async(team, model=model(), quiet=True) for team in teams)
        return [results.ended.answer for results in await asyncio.gather(*runs)]

    assert asyncio.run(serve_everyone()) == ["a's house", "b's house", "c's house"]


def test_a_team_with_only_a_calculator_is_not_paid_for_twice():
    team = Team(agents=[Assistant(tools="calculator")], task="6 times 7?", max_turns=1)
    run(team, lambda request: "42")
    assert run(team, lambda request: "42").spent.calls == 0


def test_a_scene_with_a_tool_is_played_afresh_and_one_without_is_replayed():
    async def scene(title, member):
        model, agent = ScriptedModel(call_the_tool), member.agent()
        async with townhall.convene(title, model=model, quiet=True) as scope:
            room = townhall.Conversation(scope, [agent])
            room.broadcast("What is it?")
            said = await room.step()
        return said[-1].text, len(model.requests)

    for text in ("old", "new"):
        Path("note.txt").write_text(text, "utf-8")
        assert asyncio.run(scene("live", Assistant(tools=[read_note], relays=True)))[0] == text
    assert [asyncio.run(scene("plain", Assistant()))[1] for _ in range(2)] == [1, 0]


def test_the_command_continues_a_live_run_only_while_it_is_unfinished(command):
    Path("own.py").write_text("def clerk(messages):\n    return 'Yes.'\n", "utf-8")
    agents = [{"function": "own.py:clerk"}, {"name": "Boss"}]
    write_study("desk.yaml", kind="team", agents=agents, task="Well?", max_turns=2)
    start = partial(command, "run", "desk.yaml", "--allow", "code")

    assert start("--max-calls", 0).returncode == 3
    assert start().returncode == 0
    assert folders() == ["desk"]
    assert start("--offline").returncode == 0
    assert folders() == ["desk"]
    assert "runs/desk-2/report.html" in start().stdout


def test_another_task_does_not_take_over_an_unfinished_run(command):
    write_study("desk.yaml", kind="team", agents=[{"tools": ["dates"]}], max_turns=1)
    command("run", "desk.yaml", "--task", "Alice's", "--max-calls", 0)
    command("run", "desk.yaml", "--task", "Bob's")
    assert "runs/desk/report.html" in command("run", "desk.yaml", "--task", "Alice's").stdout


def test_study_files_with_one_name_get_a_folder_each(command):
    for client in ("north", "south"):
        write_study(f"{client}/poll.yaml", kind="survey", people=people(2), questions=[client])
        command("run", f"{client}/poll.yaml")
    assert b"north" not in Path("runs/poll-2/run.db").read_bytes()

    command.server.bodies.clear()
    assert "runs/poll/report.html" in command("run", Path("north/poll.yaml").resolve()).stdout
    assert "runs/poll-2/report.html" in command("run", "south/poll.yaml").stdout
    assert not any("north" in str(body) or "south" in str(body) for body in command.server.bodies)


@pytest.mark.parametrize("words", [("ask", "Why?"), ("chat", "1")])
def test_tables_with_one_name_get_a_folder_each(command, words):
    for client in ("north", "south", "north"):
        Path(client).mkdir(exist_ok=True)
        Path(client, "list.csv").write_text("id,age\n1,30\n2,40\n", "utf-8")
        done = command(words[0], f"{client}/list.csv", words[1], "--columns", "age")
        assert done.returncode == 0, done.stderr
    assert len(folders()) == 2


def test_a_study_in_python_keeps_its_folder_through_edits():
    run(Survey(people=people(4), questions=[COLOURS]), varied)
    edited = run(Survey(people=people(5), questions=[COLOURS, WHY]), varied)
    assert edited.spent.calls == 6


def test_a_study_in_python_of_other_people_gets_another_folder():
    run(Survey(people=people(4), questions=[WHY]), varied)
    assert run(Survey(people=people(9)[5:], questions=[WHY]), varied).folder.name == "survey-2"


def test_a_project_can_be_moved_with_its_runs(command, monkeypatch):
    write_study("here/poll.yaml", kind="survey", people=people(2), questions=["Why?"])
    for folder in (Path("here").resolve(), Path("there").resolve()):
        if not folder.exists():
            shutil.copytree(Path.cwd(), folder)
        monkeypatch.chdir(folder)
        command("run", "poll.yaml")
    assert folders() == ["poll"]


def test_a_folder_that_was_named_is_recognised_by_its_people(command):
    for client, size in (("north", 2), ("south", 3)):
        write_study(f"{client}/poll.yaml", kind="survey", people=people(size), questions=["Why?"])
    command("run", "north/poll.yaml", "--out", "runs/poll")
    assert "runs/poll-2/report.html" in command("run", "south/poll.yaml").stdout
    assert "runs/poll/report.html" in command("run", "north/poll.yaml").stdout


def test_bad_input_leaves_no_folder():
    with pytest.raises(townhall.InputError):
        run(Survey(people="missing.csv", questions=[WHY]))
    assert not Path("runs").exists()


def test_runs_with_one_name_get_a_folder_each_for_their_forks():
    for client in ("north", "south"):
        study = townhall.Discussion(people=people(2), topic=client, rounds=1)
        run(study, varied, out=f"{client}/talk")
        townhall.fork(f"{client}/talk", 2, say="No.", model=ScriptedModel(varied), quiet=True)
    assert folders() == ["talk-fork", "talk-fork-2"]


class TestFinishedUsabilityTest:
    @pytest.fixture
    def study(self):
        def bot(messages):
            return read_note()

        Path("note.txt").write_text("No idea.", "utf-8")
        task = {"do": "Find the limit on returns.", "shows": "30 days"}
        study = townhall.Usability(people=people(1), bot=bot, tasks=[task], max_steps=1)
        run(study, self.type_something, out="test")
        return study

    @staticmethod
    def type_something(request):
        return {"thought": "I will ask.", "action": "Send a message", "text": "How long?"}

    def test_is_done_afresh_in_its_own_folder(self, study):
        for reply in ("It is 30 days.", "Broken again."):
            Path("note.txt").write_text(reply, "utf-8")
            run(study, self.type_something, out="test")
            assert reply in Path("test/transcript.jsonl").read_text("utf-8")

    def test_reuses_the_models_replies(self, study):
        assert run(study, self.type_something, out="test").spent.calls == 0

    def test_is_replayed_offline(self, study):
        run(study, self.type_something, out="test")
        Path("note.txt").unlink()
        assert run(study, self.type_something, out="test", offline=True).complete

    def test_can_be_forked_after_a_repeat(self, study):
        run(study, self.type_something, out="test")
        model = ScriptedModel(self.type_something)
        assert townhall.fork("test", 1, study=study, model=model, quiet=True).complete
