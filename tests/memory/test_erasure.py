"""`memory delete` erases: from the journal's bytes, from the outputs, and from what comes later."""

import contextlib
import json
import random
import re
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.memory.test_memory import PEOPLE, live, noting
from tests.society import support as society
from tests.support import cli, read_csv, run, run_on, themes
from tests.teams.support import play
from townhall import Assistant, Call, InputError, Memories
from townhall.core.events.memory import Remembered
from townhall.journal import read_revision
from townhall.journal.redaction import Redactor
from townhall.journal.repair import repair
from townhall.memory.store import vector_of

pytestmark = pytest.mark.usefixtures("no_charts")
SECRET = (
    'I hide my "spare" key in a locker in Tromsø, behind the zanzibar poster. Its code is 4417.'
)
TRACES = "zanzibar", "Troms", "code is 4417", "4417 is"


def script(request):
    """Ana gives her secret away in round 1. Bo repeats the number in round 2."""
    if request.path[-3:-1] == ("round 1", "Ana"):
        return SECRET
    if request.path[-3:-1] == ("round 2", "Bo") and "4417" in request.text:
        return "Honestly, 4417 is far too easy to guess."
    if request.schema or request.options:
        return noting(request)
    rng = random.Random(request.seed)
    return " ".join("".join(rng.sample("abcdefghij", 5)) for _ in range(8)) + "."


def talk(out="out", rounds=3, **options):
    memory = {"consolidate_every": 3}
    study = townhall.Discussion(people=PEOPLE, topic="Keys?", rounds=rounds, memory=memory)
    return run(study, out, script, **options)


def delete(words="zanzibar", run="out", kind="episode"):
    memories = Memories(run)
    first = next(it for it in memories.list() if words in it["text"] and it["kind"] == kind)
    return memories.delete(first["id"])


def leaks(folder="out", traces=TRACES):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    return [(it.name, text) for it in files for text in traces if text.encode() in it.read_bytes()]


def lines(folder="out"):
    transcript = Path(folder, "transcript.jsonl").read_text("utf-8")
    return [json.loads(line)["text"] for line in transcript.splitlines()]


def turns(requests):
    return [request.path[-3:-1] for request in requests if request.lead.endswith(': "')]


def sql(statement, *values):
    with contextlib.closing(sqlite3.connect("out/run.db")) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.mark.parametrize("kind", ["episode", "fact"])
def test_no_file_of_the_run_keeps_the_words_in_any_revision(kind):
    talk(rounds=2)
    talk()
    assert len(leaks()) > len(TRACES)
    delete(kind=kind)
    assert leaks() == []
    assert townhall.Results("out", revision=1).transcript().text[1] == "[deleted]."


def test_a_part_of_it_that_the_model_quoted_goes_too():
    def quoting(request):
        if "themes" in (request.schema or {}).get("properties", ()):
            return themes("Hiding", {"words": "behind the zanzibar poster", "line": 1})
        return script(request)

    run(townhall.Discussion(people=PEOPLE, topic="Keys?", rounds=1, memory=True), "out", quoting)
    delete()
    assert leaks() == []


def test_only_that_message_and_what_repeats_it_are_changed():
    talk()
    before = lines()
    delete()
    changed = [new for old, new in zip(before, lines(), strict=True) if old != new]
    assert changed == ["[deleted].", "Honestly, [deleted] is far too easy to guess."]


def test_the_embeddings_of_the_words_are_erased():
    def is_stored(vector):
        results = (json.loads(it) for (it,) in sql("SELECT result FROM effects WHERE form NOTNULL"))
        rows = [row for result in results for row in result.get("vectors", ())]
        return any(np.dot(row, vector) > 0.9 for row in rows)

    talk()
    memories = read_revision(Path("out")).all(Remembered)
    secret = next(it for it in memories if "hide" in it.text)
    unrelated = next(it for it in reversed(memories) if it.kind == "episode")
    assert is_stored(vector_of(secret))
    delete()
    assert not is_stored(vector_of(secret))
    assert secret.vector.encode() not in Path("out/run.db").read_bytes()
    assert is_stored(vector_of(unrelated))


def test_exports_and_studies_that_are_built_afterwards_do_not_have_it():
    talk()
    delete()
    cli("view", "out", "--export", "site")
    survey = townhall.Survey(people=PEOPLE, questions=["The locker?"], memory={"carry": "out"})
    run(survey, "later", noting)
    assert leaks("site") + leaks("later") == []


def test_a_finished_run_stays_finished_and_sound():
    talk()
    delete()
    assert talk()[1] == []
    assert repair(Path("out")).original is None
    assert leaks() == []


def test_an_erased_journal_that_loses_its_first_page_can_be_repaired():
    talk()
    delete()
    before = lines()
    with Path("out/run.db").open("r+b") as file:
        file.write(bytes(200))
    repair(Path("out"))
    assert list(townhall.Results("out").transcript().text) == before


def test_an_unfinished_run_goes_on_from_where_it_was():
    for calls in range(10, 60, 3):
        if not talk(max_calls=calls if calls == 10 else 3)[0].complete and len(lines()) >= 7:
            break
    delete()
    before = lines()
    results, requests = talk()
    assert results.complete
    assert lines()[: len(before)] == before
    assert {turn for turn, _ in turns(requests)} <= {"round 3"}
    assert [it.path for it in requests if re.search("4417|zanzibar", it.text)] == []
    assert leaks() == []


def test_a_fork_has_its_parents_past_and_does_not_pay_for_it():
    talk()
    delete()
    model = townhall.ScriptedModel(script)
    assert townhall.fork("out", 8, say="No.", model=model, out="fork", quiet=True).complete
    assert lines("fork")[:8] == [*lines()[:7], "No."]
    assert [turn for turn, _ in turns(model.requests)] == ["round 3"]
    assert leaks("fork") == []


def test_a_fork_goes_on_after_a_deletion_of_its_own():
    talk()
    options = {"say": "No.", "model": townhall.ScriptedModel(script), "quiet": True}
    townhall.fork("out", 8, out="fork", **options)
    delete(run="fork")
    assert townhall.fork("out", 8, out="fork", **options).complete
    assert leaks("fork") == []


def test_an_edited_study_does_not_bring_it_back():
    talk()
    delete()
    results, requests = talk(rounds=4)
    assert results.complete
    assert ("round 1", "Ana") not in turns(requests)
    assert leaks() == []


def test_all_of_someones_memories_go_with_their_words_and_not_with_those_of_others():
    talk()
    before = townhall.Results("out").transcript()
    Memories("out").delete(who="Ana")
    after = townhall.Results("out").transcript()
    assert set(after.text[after.speaker == "Ana"]) == {"[deleted]."}
    untouched = (before.speaker != "Ana") & ~before.text.str.contains("4417")
    assert list(after.text[untouched]) == list(before.text[untouched])
    assert {it["name"] for it in Memories("out").list()} == {"Bo"}
    assert leaks() == []


def test_a_sentence_that_someone_else_said_of_their_own_accord_stays_theirs():
    def answering(request):
        if request.schema:
            return noting(request)
        return f"{'Diabetes.' if 'nurse' in request.text else 'Fine.'} I would rather not say more."

    settings = {"format": "interviews", "follow_ups": 0, "topic": "How are you?", "memory": True}
    run(townhall.Discussion(people=PEOPLE, **settings), "out", answering)
    before = Memories("out").list("Bo")
    delete("Diabetes")
    assert lines()[1::2] == ["[deleted]", "Fine. I would rather not say more."]
    assert Memories("out").list() == before
    assert leaks(traces=["Diabetes"]) == []


def test_a_sentence_that_was_repeated_from_memory_in_a_later_task_goes_too():
    def repeating(request):
        is_asked = "Where?" in request.text and not (request.schema or request.options)
        return SECRET if is_asked else noting(request)

    play(repeating, agents=[Assistant(memory=True)], tasks=[SECRET, "Where? The locker key."])
    delete()
    assert leaks() == []


def test_a_deletion_that_was_only_marked_is_hidden_and_is_erased_at_the_next_write():
    talk()
    memory = next(it for it in Memories("out").list() if "zanzibar" in it["text"])
    sql("INSERT INTO deleted VALUES (?)", memory["id"])
    assert memory not in Memories("out").list()
    assert talk()[1] == []
    assert leaks() == []


def test_a_reader_that_holds_the_old_bytes_is_reported_and_the_erasure_can_be_finished(monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **more: connect(*given, 0.01, **more))
    talk()
    with contextlib.closing(sqlite3.connect("out/run.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchone()
        with pytest.raises(InputError, match="another program is reading"):
            delete()
        reader.rollback()
        Memories("out").delete()
        assert leaks() == []


def test_a_script_that_says_it_again_does_not_bring_it_back():
    live([SECRET, "It rains."], "Well?")
    delete()
    prompt = live([SECRET, "It rains."], "The locker?").text
    assert "It rains." in prompt
    assert "zanzibar" not in prompt
    assert leaks() == []


def test_a_task_is_erased_from_the_stored_study_and_the_run_can_be_continued_and_forked():
    settings = {"agents": [Assistant(memory=True)], "tasks": ["Say hello.", SECRET, "Say more."]}
    play(noting, **settings)
    delete()
    assert leaks() == []
    assert play(noting, **settings)[1] == []
    model = townhall.ScriptedModel(noting)
    assert townhall.fork("out", 6, say="No.", model=model, out="fork", quiet=True).complete
    assert leaks() + leaks("fork") == []


def test_a_call_with_erased_arguments_is_not_made_again():
    sent = []

    @townhall.tool(kind="external", approve=False)
    def send(text: str, code: int) -> str:
        """Send a message."""
        sent.append(text)
        return f"Sent: {text}"

    def sending(request):
        if request.tools and not any(message.results for message in request.messages):
            return Call("send", {"text": SECRET, "code": 4417})
        return noting(request)

    settings = {"agents": [Assistant(memory=True, tools=[send])], "task": "Send it."}
    play(sending, **settings)
    delete()
    sql("UPDATE units SET finished = 0, checksum = NULL")
    assert play(sending, **settings)[0].complete
    assert sent == [SECRET]
    assert leaks(traces=[*TRACES, '"code":4417', '"code": 4417']) == []


@pytest.mark.parametrize("reply", ["swordfish", SECRET])
def test_what_a_person_typed_into_a_chat_is_erased_and_the_chat_goes_on(reply):
    def chat():
        return play(noting, agents=[Assistant(memory=True), townhall.UserProxy()])

    chat()[0].answer(reply)
    chat()
    delete(reply[:9])
    assert leaks(traces=[*TRACES, "swordfish"]) == []
    townhall.Results("out").answer("Thank you.")
    results, requests = chat()
    assert [it.rstrip(".") for it in results.transcript().text[2::2]] == ["[deleted]", "Thank you"]
    assert len([request for request in requests if not request.schema]) == 1
    assert leaks(traces=[*TRACES, "swordfish"]) == []


def test_a_survey_loses_the_written_answer_and_keeps_its_questions_and_figures():
    def answering(request):
        if request.options or request.schema:
            return noting(request)
        return "Diabetes." if "nurse" in request.text else "Nothing at all, thank you."

    options = ["I always take the early bus", "I always walk to work"]
    questions = [{"id": "ill", "text": "Do you have any illness?"}]
    questions += [{"id": "way", "text": "How do you get to work?", "options": options}]
    survey = townhall.Survey(
        people=PEOPLE, questions=questions, memory=True, asking="probabilities"
    )
    before = run(survey, "out", answering)[0].summary["questions"]["way"]
    Memories("out").delete(who="Ana")
    assert [row["ill"] for row in read_csv("out/answers.csv")] == [
        "[deleted]",
        "Nothing at all, thank you.",
    ]
    assert townhall.Results("out").summary["questions"]["way"] == before
    assert len(Memories("out").list("Bo")) == 2
    assert run(survey, "out", answering)[1] == []
    assert leaks(traces=["Diabetes"]) == []


def test_the_command_erases_what_a_served_model_said(serve):
    study = townhall.Discussion(people=PEOPLE, topic="Keys?", rounds=2, memory=True)
    run_on(serve(), study, "out")
    said = lines()[1]
    memory = next(it for it in Memories("out").list() if said[:40] in it["text"])
    embeddings = "SELECT id FROM effects WHERE result LIKE '%packed%' OR result LIKE '%vectors%'"
    before = sql(embeddings)
    assert cli("memory", "delete", "out", memory["id"]).stdout.startswith("Deleted")
    assert leaks(traces=[said[:60], said[-60:]]) == []
    assert set() < set(sql(embeddings)) < set(before)


def test_a_list_of_ids_is_refused_with_the_way_to_write_it():
    talk(rounds=1)
    with pytest.raises(InputError, match=r"delete\(\*ids\)"):
        Memories("out").delete([it["id"] for it in Memories("out").list()])


def test_news_is_erased_from_a_town_which_can_still_be_forked():
    run(society.town(), "out", society.faithful)
    delete(society.PARTY)
    assert leaks(traces=["giving a party"]) == []
    results, _ = society.fork("out", 4, "fork", society.faithful, say="No.", study=society.town())
    assert results.complete
    assert leaks("fork", ["giving a party"]) == []


WORDS = st.lists(st.text("abcé漢9", min_size=1, max_size=4), min_size=2, max_size=6)


@given(WORDS, st.sampled_from([" ", "\n", ', "', " \t"]), st.integers(0, 2))
def test_a_passage_is_found_however_it_is_spaced_or_nested_in_json(words, space, depth):
    redactor = Redactor.load(json.loads(json.dumps(Redactor([" ".join(words)]).dump())))
    text = f"x: {space.join(words)}. y"
    for _ in range(depth):
        text = json.dumps({"text": text})
    text = redactor.redact(text)
    for _ in range(depth):
        text = json.loads(text)["text"]
    assert text == "x: [deleted]. y"


@given(st.text('ab{}[]":,\\n 1', max_size=40))
def test_a_text_without_the_passage_is_left_exactly_as_it_is(text):
    assert Redactor(["the spare key"]).redact(text) == text
