"""A user's own back end needs only `complete`."""

import pytest

import townhall
from tests.support import COLOURS, WHY, people, survey
from townhall.core.errors import Transient
from townhall.core.model import Embedding, Model, Reply
from townhall.models.embedded.fallback import LocalEmbeddings

pytestmark = pytest.mark.usefixtures("no_charts")


class Minimal(Model):
    calls = 0

    async def complete(self, request):
        self.calls += 1
        if request.options:
            return Reply(text=f"{'ABCDE'[request.options.index(COLOURS['options'][1])]}.")
        return Reply(text=f"I say {request.seed}.")


def run(model, study=None):
    return townhall.run(study or survey(4, [COLOURS, WHY]), model=model, out="out", quiet=True)


def test_a_closed_question_is_answered_through_complete():
    answers = run(Minimal("mine")).answers()
    assert set(answers[COLOURS["id"]]) == {COLOURS["options"][1]}


def test_results_are_reused_under_the_name():
    run(Minimal("mine"))
    run(same := Minimal("mine"))
    run(other := Minimal("other"))
    assert same.calls == 0
    assert other.calls > 0


def test_a_transient_failure_is_retried():
    class Flaky(Minimal):
        async def complete(self, request):
            reply = await super().complete(request)
            if self.calls == 1:
                raise Transient("Busy.")
            return reply

    assert run(Flaky("flaky")).complete


def test_texts_are_embedded_locally(monkeypatch):
    async def embed(self, request):
        return Embedding(vectors=tuple((1.0, len(text)) for text in request.texts))

    monkeypatch.setattr(LocalEmbeddings, "embed", embed)
    memory = {"consolidate_every": 0}
    run(Minimal("mine"), townhall.Survey(people=people(2), questions=[WHY], memory=memory))
    assert townhall.Memories("out").list()


def test_a_reply_of_the_wrong_type_is_named():
    class Plain(Model):
        async def complete(self, request):
            return "Hello."

    with pytest.raises(townhall.InputError, match=r"returned str. Return a townhall.Reply"):
        run(Plain("plain"), survey(1, [WHY]))


def test_a_model_without_a_name_is_told_what_to_call():
    class Nameless(Minimal):
        def __init__(self):
            pass

    with pytest.raises(TypeError, match=r"super\(\).__init__\(name\)"):
        run(Nameless())


def test_a_back_end_that_raises_model_error_leaves_the_run_incomplete():
    class Broken(Model):
        async def complete(self, request):
            raise townhall.ModelError("The GPU is gone.")

    results = run(Broken("mine"))
    assert "The GPU is gone." in results.summary["problem"]
