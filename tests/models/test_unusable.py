"""A server that gives no usable replies stops the run, and missing answers can be asked again."""

import shutil
from pathlib import Path

import pytest

import townhall
from tests.released.make import STUDIES
from tests.support import (
    COLOURS,
    WHY,
    cli,
    completion,
    discussion,
    run,
    run_on,
    survey,
    varied,
    write_study,
)
from townhall.core.model import Reply
from townhall.journal import read_revision
from townhall.models.monitor import ReplyMonitor

pytestmark = pytest.mark.usefixtures("no_charts")
STORED = Path(__file__).parents[1] / "released" / "format-1"
BROKEN = {
    "empty": lambda body: completion(""),
    "cut off": lambda body: completion("Well, I", "length"),
    "refusing": lambda body: completion(None, refusal="No."),
    "one sentence": lambda body: completion("The upstream service is not available."),
}


def empty(request):
    return ""


def silent(text):
    """A script with nothing to say wherever its prompt holds this text."""
    return lambda request: "" if text in request.text else varied(request)


def same_file(name, first="out", second="clean"):
    return Path(first, name).read_bytes() == Path(second, name).read_bytes()


def test_the_command_stops_early_with_the_cause_and_the_next_completes(serve):
    server = serve(intercept=BROKEN["empty"])
    study = write_study(Path(), survey(40, [WHY]))
    line = "run", study, "--model", "m", "--base-url", server.url, "--out", "out"
    stopped = cli(*line)
    assert stopped.returncode == 3
    assert "was empty" in stopped.stderr
    assert server.stats.requests < 120  # Five tries for everyone would be 200.
    server.intercept = None
    assert cli(*line).returncode == 0
    assert townhall.Results("out").summary["missing"] == 0


@pytest.mark.parametrize("fault", BROKEN)
@pytest.mark.parametrize("number", [1, 2, 30])
def test_a_broken_server_gives_no_complete_run(serve, fault, number):
    server, study = serve(intercept=BROKEN[fault]), survey(number, [COLOURS])
    for _ in range(2):
        assert "no usable replies" in run_on(server, study, "out").summary["problem"]
    server.intercept = None
    summary = run_on(server, study, "out").summary
    assert summary["complete"]
    assert summary["missing"] == 0


@pytest.mark.parametrize(
    "study", [survey(2), survey(30), discussion(2, 2)], ids=["2", "30", "talk"]
)
def test_one_sentence_for_everything_is_no_result(serve, study):
    assert not run_on(serve(intercept=BROKEN["one sentence"]), study, "out").complete


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("good", [1, 7, 19, 22])
def test_a_server_that_breaks_midway_costs_no_answer(serve, good, concurrency):
    server = serve()
    server.intercept = lambda body: completion("") if len(server.bodies) > good else None
    for _ in range(2):
        assert not run_on(server, survey(12), "out", concurrency=concurrency).complete
    server.intercept = None
    assert run_on(server, survey(12), "out").complete
    run_on(serve(), survey(12), "clean")
    assert same_file("answers.csv")


@pytest.mark.parametrize("kind", STUDIES)
@pytest.mark.parametrize("good", [0, 1])
def test_every_kind_of_study_stops_and_then_completes(kind, good):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    study = townhall.load_study(f"{kind}.yaml")
    replies = iter(range(good))
    stopped, _ = run(study, "out", lambda r: "" if next(replies, None) is None else varied(r))
    assert "no usable replies" in stopped.summary["problem"]
    mended, clean = run(study, "out")[0].summary, run(study, "clean")[0].summary
    assert mended["complete"]
    assert mended["missing"] == clean["missing"]
    assert mended["usage"] == clean["usage"]


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("age", ["age: 20", "age: 25"])
def test_one_person_s_missing_answers_leave_the_run_complete(age, concurrency):
    study = survey(6, [COLOURS | {"id": f"colour{number}"} for number in range(7)])
    summary = run(study, "out", silent(age), concurrency=concurrency)[0].summary
    assert summary["complete"]
    assert summary["missing"] == 7
    assert run(study, "out")[1] == []


def test_a_question_that_nobody_will_answer_leaves_the_run_complete():
    summary = run(survey(12), "out", silent("Why?"))[0].summary
    assert summary["complete"]
    assert summary["missing"] == 12


@pytest.mark.parametrize(
    "failure", ["", Reply(text="", finish="refused")], ids=["empty", "refused"]
)
def test_retry_missing_pays_only_for_what_was_missing(failure):
    study = survey(
        5, [COLOURS, {"id": "cups", "text": "How many cups?", "type": "number", "min": 0, "max": 9}]
    )
    run(study, "out", lambda r: failure if "age: 22" in r.text and r.schema else varied(r))
    results, requests = run(study, "out", retry_missing=True)
    assert results.complete
    assert results.summary["missing"] == 0
    assert len(requests) == 1
    run(study, "clean")
    assert same_file("answers.csv")
    assert run(study, "out", retry_missing=True)[1] == []


def test_an_answer_that_stays_missing_is_asked_with_new_seeds_and_the_run_is_complete():
    study, script = survey(4, [COLOURS]), silent("age: 21")
    earlier = [r.seed for r in run(study, "out", script)[1] if "age: 21" in r.text]
    results, requests = run(study, "out", script, retry_missing=True)
    assert results.complete
    assert results.summary["missing"] == 1
    assert len({r.seed for r in requests if "age: 21" in r.text} - {*earlier}) == 4


def test_retry_missing_can_be_estimated_and_does_nothing_offline():
    study, model = survey(4, [COLOURS]), townhall.ScriptedModel(varied)
    run(study, "out", silent("age: 21"))
    assert townhall.estimate(study, model=model, out="out", retry_missing=True).usage.calls == 1
    assert run(study, "out", retry_missing=True, offline=True)[0].complete


def test_retry_missing_mends_a_run_that_was_stored_as_complete_with_no_answer(monkeypatch):
    async def take_no_notice(*arguments):
        pass

    with monkeypatch.context() as patch:
        patch.setattr(ReplyMonitor, "gave_up", take_no_notice)
        assert run(survey(8), "out", empty)[0].complete
    assert not run(survey(8), "out", empty, retry_missing=True)[0].complete
    assert run(survey(8), "out", retry_missing=True)[0].summary["missing"] == 0
    run(survey(8), "clean")
    assert same_file("answers.csv")


def test_retry_missing_leaves_an_earlier_revision_as_it_was():
    run(survey(4, [COLOURS]), "out", silent("age: 21"))
    before = list(read_revision(Path("out"), 1).events)
    run(survey(5, [COLOURS]), "out", retry_missing=True)
    assert list(read_revision(Path("out"), 1).events) == before


def test_retry_missing_in_a_fork_leaves_the_past_alone():
    run(discussion(3, 3), "out", silent("age: 21"))
    options = {"model": townhall.ScriptedModel(varied), "out": "fork", "quiet": True}
    for _ in range(2):
        fork = townhall.fork("out", "round 2", retry_missing=True, **options)
        assert fork.complete
        assert fork.summary["missing"] == 1


def test_retry_missing_does_not_repeat_an_action_unasked():
    refunds = []

    @townhall.tool(kind="external", approve=False)
    def refund(dollars: int) -> str:
        """Pay the customer back."""
        refunds.append(dollars)
        return "Paid."

    def script(mute):
        def reply(request):
            if request.tools and not request.messages[-1].results:
                return townhall.Call("refund", {"dollars": 1 if mute else 2})
            return "" if mute and "Ana" in request.path else varied(request)

        return reply

    agents = [townhall.Assistant(name="Ana"), townhall.Assistant(name="Bo", tools=[refund])]
    team = townhall.Team(agents=agents, task="Settle it.", max_turns=2)
    run(team, "out", script(mute=True))
    results, _ = run(team, "out", script(mute=False), retry_missing=True)
    assert len(results.waiting) == 1
    assert refunds == [1]
