"""What runs is exactly what was shown and approved, and chat text never approves."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import townhall
from tests.support import cli, command, completion
from tests.teams.support import calls, play, using
from tests.viewer.support import viewing
from townhall import Assistant, Call, InputError, UserProxy

MAIL = Call("send", {"to": "Ana", "copy": "Boss"})


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @townhall.tool(kind="external")
    def send(to: str, copy: str = "") -> str:
        sent.append((to, copy))
        return "Sent."

    return send


@pytest.mark.parametrize("words", ["yes", True, {"to": "Eve"}, '{"to": "Eve"}'])
@pytest.mark.parametrize("named", [False, True])
def test_an_answer_never_decides_a_call(send, sent, words, named):
    results, _ = using([send], MAIL)
    with pytest.raises(InputError, match="words cannot approve"):
        results.answer(words, to=results.waiting[0] if named else None)
    assert using([send], MAIL)[0].waiting
    assert sent == []


@pytest.mark.parametrize("words", ["yes", "approve", {"to": "Eve"}, '{"to": "Eve"}', 1])
def test_what_a_chat_handler_returns_leaves_a_call_waiting(send, sent, words):
    results, _ = using([send], MAIL, on_question=lambda question: words)
    assert [question.tool for question in results.waiting] == ["send"]
    assert sent == []


def test_an_answer_goes_to_the_chat_while_a_call_waits_too(send):
    def script(request):
        return MAIL if "Mail" in request.text else "Anything else?"

    settings = {"agents": [Assistant(tools=[send]), UserProxy()], "tasks": ["Mail", "Chat"]}
    results, _ = play(script, **settings)
    results.answer("yes")
    assert [question.form for question in results.waiting] == ["approval"]


@pytest.mark.parametrize("answer", [None, ["Hello"]])
def test_an_answer_that_is_no_text_is_refused(answer):
    results, _ = play(agents=[Assistant(), UserProxy()])
    with pytest.raises(InputError, match="must be a string"):
        results.answer(answer)


def test_a_chat_cannot_be_approved():
    results, _ = play(agents=[Assistant(), UserProxy()])
    with pytest.raises(InputError, match="not a call"):
        results.approve(results.waiting[0])


@pytest.mark.parametrize(
    ("decide", "expected", "told"),
    [
        (lambda question: True, [("Ana", "Boss")], "Sent."),
        (lambda question: question.approve(), [("Ana", "Boss")], "Sent."),
        (lambda question: question.approve({"to": "Bo"}), [("Bo", "")], '"Bo"}. Sent.'),
        (lambda question: question.approve({}), [], "This call was not approved."),
        (lambda question: False, [], "A person refused this call."),
        (lambda question: question.refuse("yes"), [], "A person refused this call. yes"),
        (lambda question: question.arguments.clear() or True, [("Ana", "Boss")], "Sent."),
    ],
)
def test_a_handler_approves_changes_or_refuses(send, sent, decide, expected, told):
    using([send], MAIL, on_question=decide)
    assert sent == expected
    assert calls()[0][1].endswith(told)


@pytest.mark.parametrize(
    ("default", "expected"),
    [
        ("Sure. Go ahead", [("Ana", "Boss")]),
        ("Yes, but not to Ana", []),
        ("Not on Sunday.", []),
        ('{"to": "Bo"}', [("Bo", "")]),
        ('{"to": ', []),
    ],
)
def test_a_default_is_read_as_if_it_were_typed(send, sent, default, expected):
    assert using([townhall.tool(send, default=default)], MAIL)[0].complete
    assert sent == expected


@pytest.mark.parametrize(
    ("verb", "more", "expected"),
    [
        ("approve", [], [("Ana", "Boss")]),
        ("approve", ["--arguments", '{"to": "Ana"}'], [("Ana", "")]),
        ("refuse", ["yes"], []),
    ],
)
def test_the_command_decides_a_call_by_its_id(send, sent, verb, more, expected):
    (question,) = using([send], MAIL)[0].waiting
    assert f"townhall {verb} out {question.id}" in cli("answer", "out").stdout
    assert cli(verb, "out", question.id, *more).returncode == 0
    assert using([send], MAIL)[0].complete
    assert sent == expected


def test_the_command_refuses_words_a_wrong_id_and_bad_arguments(send):
    (question,) = using([send], MAIL)[0].waiting
    assert "words cannot approve" in cli("answer", "out", "yes").stderr
    assert question.id in cli("approve", "out", "0000").stderr
    assert "JSON object" in cli("approve", "out", question.id, "--arguments", "[1]").stderr
    assert "not valid JSON" in cli("approve", "out", question.id, "--arguments", "{to").stderr
    assert townhall.Results("out").waiting == [question]


def test_the_viewer_takes_no_words_for_a_call(send):
    (question,) = using([send], MAIL, out="runs/a")[0].waiting
    with viewing("runs") as viewer:
        assert "cannot approve" in viewer.post("a", "answer", id=question.id, answer="yes")["error"]


def test_characters_that_would_hide_part_of_a_call_are_shown(send):
    results, _ = using([send], Call("send", {"to": "ana\u202emoc.eve@\x9b"}))
    assert r"ana\u202emoc.eve@\u009b" in results.waiting[0].text


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_yes_that_was_typed_before_the_call_was_shown_does_not_approve_it(serve):
    Path("mail.py").write_text("def send(to: str, copy: str = ''):\n    return f'[{to}|{copy}]'\n")
    tool = {"function": "mail.py:send", "approve": True}
    study = {"kind": "team", "task": "Write.", "agents": [{"tools": [tool]}]}
    Path("study.yaml").write_text(json.dumps(study))
    replies = iter([{"calls": [{"name": "send", "arguments": MAIL.arguments}]}, {"say": "Done."}])
    server = serve(intercept=lambda _: completion(json.dumps(next(replies))))
    options = "--out", "out", "--allow", "code", "--model", "m", "--base-url", server.url
    ours, theirs = os.openpty()
    os.write(ours, b"yes\n")
    line, shown = command("run", "study.yaml", *options), b""
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while b"You: " not in shown:
                shown += os.read(ours, 4096)
            os.write(ours, b'{"to": "Bo"}\n')
            while os.read(ours, 4096):
                pass
    os.close(ours)
    assert calls()[0][1].endswith("[Bo|]")
