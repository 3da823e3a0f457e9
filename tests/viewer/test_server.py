"""The guards, and what the page can do to a run."""

import json
import signal
import subprocess
import threading
from pathlib import Path

import pytest

import townhall
from tests.support import command, run, run_on, survey
from tests.viewer.support import TOKEN, Viewer, key, marked, talk, viewing
from townhall.engine.templates import templates
from townhall.journal.inbox import leave_answer
from townhall.journal.progress import read_progress
from townhall.learning.recipes.hindsight import read_ratings
from townhall.reporting.view import make_url_key
from townhall.viewer import drafts


def test_only_its_own_page_with_the_token_gets_more_than_static_assets(shown):
    port = shown.url.rpartition(":")[2]
    strangers = [
        (401, {"Authorization": None}),
        (401, {"Authorization": f"Bearer {TOKEN}é"}),
        (401, {"Authorization": None, "Cookie": f"token={TOKEN}"}),
        (403, {"Host": f"rebound.example:{port}"}),
        (403, {"Host": f"127.0.0.1.example:{port}"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
    ]
    for path, body in ("/api/runs.json", None), ("/api/studies", b"{}"), ("/api/no/such", None):
        assert [shown.send(path, body, **it)[0] for _, it in strangers] == [
            it for it, _ in strangers
        ]
    assert shown.send("/api/runs.json", Host=f"localhost:{port}")[0] == 200
    assert shown.send("/api/runs.json", Origin=shown.url)[0] == 200
    assert [shown.send(it, Authorization=None)[0] for it in ("/", "/main.js")] == [200, 200]
    assert shown.send("/", Host="rebound.example")[0] == 403


def test_no_path_leads_out_of_the_folder(no_charts):
    run(talk(), "outside", marked)
    run(survey(), "runs/inside")
    Path("runs/link").symlink_to("../outside")
    Path("runs/half").mkdir()
    Path("runs/half/run.db").symlink_to("../../outside/run.db")
    Path("secret.txt").write_text('{"secret": 1}')
    with viewing("runs") as viewer:
        assert [it["name"] for it in json.loads(viewer.send("/api/runs.json")[1])["runs"]] == [
            "inside"
        ]
        own = f"/api/runs/{key(viewer.root, 'inside')}"
        for path in (
            *("/..%2Fserver.py", "/%2e%2e/server.py", f"/{Path('secret.txt').resolve()}"),
            *("/api/runs/..%2Foutside/head.json", "/api/runs/link/head.json", f"{own}~x/head.json"),
            *(f"{own}/files/..%2F..%2Fsecret.txt.json", f"{own}/files/run.db.json"),
            *("/api/templates/..%2F..%2Fviewer.json", f"{own}/lines/-1.json", f"{own}/why/7.json"),
        ):
            status, body = viewer.send(path)
            assert status in (400, 404), path
            assert b'"secret"' not in body, path
        Path("runs/inside/ratings.jsonl").symlink_to("../../secret.txt")
        assert viewer.send(f"{own}/ratings.json")[0] == 404
        for change in {"words": {"people": "../../outside"}}, {"table": "../../secret.txt"}:
            assert "error" in viewer.start({"template": "survey", **change}, estimate=True)
        assert "--model" in viewer.start({"template": "survey"}, model="../a.gguf")["error"]
    leave_answer(Path("runs/inside"), "../../escaped", "x")
    assert not Path("escaped").exists()


def test_a_file_outside_the_folder_that_has_changed_is_not_quoted(no_charts):
    Path("people.csv").write_text("age\n30\n")
    people = {"file": "people.csv", "columns": ["age"]}
    run(townhall.Survey(people=people, questions=["Why?"]), "runs/inside")
    Path("people.csv").write_text("secret\n30\n")
    with viewing("runs") as viewer:
        error = viewer.post("inside", "continue", estimate=True)["error"]
    assert "moved or changed" in error
    assert "secret" not in error


def test_what_is_too_large_or_no_table_is_refused_by_name(viewer, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_UPLOAD_MEGABYTES", 1)
    table = b"age\n" + b"20\n" * 2**19
    for body in table, iter([table]):  # The second is sent with no length.
        status, reply = viewer.send("/api/tables?name=a.csv", body)
        assert status == 413
        assert b"limit of 1 MB" in reply
    assert b"a.exe is not a table" in viewer.send("/api/tables?name=a.exe", b"age\n1")[1]
    assert b'"a.csv has no rows' in viewer.send("/api/tables?name=a.csv", b"age\n")[1]
    assert viewer.send("/api/studies", b"[" * 10**5)[0] == 400


def test_a_mistake_in_the_form_names_no_file_and_leaves_no_folder(viewer):
    draft = {"template": "survey", "questions": [{"text": "Tea?", "options": ["Yes"]}]}
    error = viewer.start(draft)["error"]
    assert "option" in error
    assert "yaml" not in error
    assert list(viewer.root.iterdir()) == []


@pytest.mark.parametrize("name", templates())
def test_a_form_left_as_it_is_saves_the_templates_own_study(name, tmp_path):
    form, own = drafts.form(name), townhall.engine.templates.write_template(name, Path("own"))
    people = {it: form["people"][it] for it in ("columns", "sample")} if form["people"] else {}
    draft = drafts.Draft(template=name, words=form["words"], questions=form["questions"], **people)
    saved = drafts.write_study(draft, drafts.Uploads(tmp_path), Path("saved"))
    first, second = (drafts.read_yaml(it)[0] for it in (own, saved))
    assert second == first | (
        {"stimuli": [*first["stimuli"].values()]} if "stimuli" in first else {}
    )


def test_the_page_can_lower_the_commands_limit_but_not_raise_it(server, no_charts):
    with viewing("runs", model="m", base_url=server.url, max_calls=4) as viewer:
        viewer.start({"template": "survey", "words": {"title": "A"}}, max_calls=100)
        assert "--max-calls 4" in viewer.until("a", "stopped")["problem"]
        viewer.post("a", "continue", max_calls=1)
        assert "--max-calls 1" in viewer.until("a", "stopped")["problem"]
    assert len(server.bodies) == 5


def test_stopping_keeps_the_calls_in_flight(viewer):
    entered, released = threading.Event(), threading.Event()

    async def slow(request):
        entered.set()
        await townhall.core.users_code.in_thread(released.wait)
        return marked(request)

    outcome, folder = [], viewer.root / "out"
    (thread := threading.Thread(target=lambda: outcome.extend(run(talk(), folder, slow)))).start()
    assert entered.wait(30)
    viewer.post("out", "stop")
    assert viewer.get("out", "head")["stopping"]
    threading.Timer(0.7, released.set).start()
    thread.join()
    assert outcome[0].summary["problem"] == "It was stopped from the viewer."
    assert len(outcome[1]) == 1
    assert read_progress(folder) is None
    assert "Use the program" in viewer.post("out", "continue")["error"]
    results, requests = run(talk(), folder, marked)
    assert results.complete
    assert outcome[1][0] not in requests


def test_ratings_are_a_table_to_learn_from(viewer):
    run(townhall.Team(agents=[townhall.Assistant()], task="=Name a cafe."), viewer.root / "out")
    line = viewer.get("out", "lines/0")["lines"][2]
    for rating in 1, 4:
        viewer.post("out", "rate", place=line["place"], rating=rating, feedback="Long.")
    (it,) = read_ratings(viewer.root / "out" / "ratings.jsonl")
    assert it.task.text == "=Name a cafe."
    assert it.turns[0].text == line["text"]
    assert it.score == 4
    assert it.note == "Long."
    assert "error" in viewer.post("out", "rate", place=line["place"], rating=6)


def test_a_respondent_is_interviewed_with_their_answers_in_mind(viewer, server):
    results = run_on(server, survey(2), viewer.root / "out")
    server.bodies.clear()
    for text in "Really?", "Sure?":
        found = viewer.post("out", "interview", person=make_url_key("2"), text=text)
    assert [it for it, _ in found["exchanges"]] == ["Really?", "Sure?"]
    assert len(server.bodies) == 2
    mine, others = (it[:40] in json.dumps(server.bodies[0]) for it in results.answers().why[::-1])
    assert mine
    assert others is False
    assert len(json.loads(viewer.send("/api/runs.json")[1])["runs"]) == 1


def test_an_interview_is_not_paid_for_again_when_the_run_moves_on(viewer, server):
    for limit in 3, None:
        run_on(server, talk(), viewer.root / "out", max_calls=limit)
        server.bodies.clear()
        who = viewer.get("out", "people")["people"][0]["key"]
        found = viewer.post("out", "interview", person=who, text=f"After {limit}?")
        assert len(found["exchanges"]) == 1
        assert len(server.bodies) == 1


def test_the_command_serves_on_loopback_and_lists_a_damaged_run_with_the_rest(no_charts):
    run(survey(), "runs/good")
    Path("runs/bad").mkdir()
    Path("runs/bad/run.db").write_text("Not a journal, but long enough to be read as one." * 9)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with subprocess.Popen(command("view"), stdout=subprocess.PIPE, text=True) as process:
        try:
            url, _, token = process.stdout.readline().strip().partition("/#token=")
            _, body = Viewer(url, None).send("/api/runs.json", Authorization=f"Bearer {token}")
            process.send_signal(signal.SIGINT)
            process.wait(60)
        finally:
            process.kill()
    assert url.startswith("http://127.0.0.1:")
    assert process.returncode == 0
    states = {it["name"]: it["state"] for it in json.loads(body)["runs"]}
    assert states == {"good": "complete", "bad": "unreadable"}
