"""Real training and the real runtime: on a speck of a model, and once on a published one."""

import asyncio
import dataclasses
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import townhall
from tests.learning.support import answers, sums
from tests.support import COLOURS, survey
from townhall import Call, InputError, ScriptedModel
from townhall.cli import app
from townhall.core.model import LABELS
from townhall.learning import pipeline as schooling
from townhall.learning import training
from townhall.learning.examples import FormattedExample, format_example
from townhall.learning.recipes import distill, imitate
from townhall.learning.tuned_model import TunedModel
from townhall.models.embedded import store
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.models.resolve import resolve

pytest.importorskip("peft", reason="the `learn` extra is not installed")
pytestmark = pytest.mark.usefixtures("no_charts")
SPECK = "local:speck"
CHAT = (
    "{% for it in messages %}<|start|>{{ it.role }}\n{{ it.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


@pytest.fixture(autouse=True)
def speck(request, monkeypatch, _isolated):
    """Put a model of two random layers in the catalogue, as if it had been downloaded."""
    if request.node.get_closest_marker("real_model"):
        return
    import tokenizers
    import torch
    import transformers

    entry = dataclasses.replace(CATALOGUE["local:tiny"], repo="tests/speck", quantisation="Q8_0")
    monkeypatch.setitem(CATALOGUE, SPECK, entry)
    (folder := store._folder(SPECK) / "original").mkdir(parents=True)
    spelling = tokenizers.pre_tokenizers.ByteLevel
    words = ["<|start|>", "<|end|>", *sorted(spelling.alphabet()), *(f"Ġ{it}" for it in LABELS)]
    pairs = [("Ġ", it) for it in LABELS]
    splitter = tokenizers.Tokenizer(
        tokenizers.models.BPE({w: n for n, w in enumerate(words)}, pairs)
    )
    splitter.pre_tokenizer = spelling(add_prefix_space=False)
    splitter.add_special_tokens(words[:2])
    splitter.save(str(folder / "tokenizer.json"))
    settings = {"chat_template": CHAT, "eos_token": "<|end|>", "tokenizer_class": "GPT2Tokenizer"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    shape |= {"num_attention_heads": 2, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.LlamaConfig(vocab_size=len(words), initializer_range=0.1, **shape)
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(folder)
    stored = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(stored | {"rope_theta": 10000.0}))
    monkeypatch.setattr(distill, "_WORLDS", 3)


def learn(recipe, source=None, out="out", **options):
    return townhall.learn(recipe, source, out=out, quiet=True, **{"model": SPECK, **options})


def yes_men():
    tasks = [{"question": f"Is {it} a number?", "answer": "yes"} for it in range(40)]
    agent = townhall.Assistant(role="Say.", temperature=0, max_tokens=16)
    return townhall.Team(agents=[agent], tasks=tasks, score="exact")


def test_a_pupil_that_learned_is_called_better_and_its_folder_is_a_model(monkeypatch):
    monkeypatch.setattr(imitate.Imitate, "rate", 5e-3)
    teacher = ScriptedModel(lambda request: "yes")
    summary = learn("imitate", yes_men(), teacher=teacher, steps=40).summary
    assert summary["scores"] == {"Score": {"tuned": 1, "untuned": 0}}
    assert summary["leads"]["untuned"]["conclusion"] == "better"
    assert len(teacher.requests) == 30
    card = Path("out/card.md").read_text()
    assert all(it in card for it in ("tests/speck", "30 tasks", "100.0% against 0.0% on 10"))
    assert str(Path.cwd()) not in card + Path("out/adapter/adapter_config.json").read_text()
    assert [*Path("out/training").rglob("*.gguf")] == []

    team = yes_men().on([{"question": "Is 77 a number?", "answer": "yes"}])
    assert townhall.run(team, model="out", out="used", quiet=True).summary["correct"] == 1
    shutil.move("out", "moved")
    assert townhall.run(team, model="moved", out="used", quiet=True).spent.calls == 0

    Path("moved/model.json").write_text('{"format": 2, "name": "", "base": "", "adapter": ""}')
    with pytest.raises(InputError, match="newer Townhall"):
        resolve("moved")


def test_a_pupil_that_did_not_is_called_no_better_and_nothing_is_done_twice(monkeypatch):
    command = f"learn distill --model {SPECK} --steps 2 --plain --out out"
    done = CliRunner().invoke(app, command)
    assert done.exit_code == 0, done.exception
    assert "no better than the untuned model, and no better than plain tuning" in done.output
    assert "Use it with: --model out" in done.output
    results, weights = Path("out/results.json").read_bytes(), Path("out/model.gguf").stat()
    monkeypatch.delattr(TunedModel, "trainer")
    monkeypatch.delattr(TunedModel, "merge")
    assert CliRunner().invoke(app, f"{command} --max-calls 0").exit_code == 0
    assert Path("out/results.json").read_bytes() == results
    assert Path("out/model.gguf").stat().st_mtime_ns == weights.st_mtime_ns


def test_with_nothing_to_learn_from_there_is_no_model():
    results = learn("imitate", yes_men(), teacher=ScriptedModel(lambda request: "no"))
    assert "nothing to learn from" in results.summary["conclusion"]
    with pytest.raises(InputError, match="no model 'out'"):
        resolve("out")


def test_training_that_is_stopped_goes_on_to_the_same_weights(monkeypatch):
    from townhall.learning.trainer import Trainer

    learn("distill", out="whole", steps=5)
    monkeypatch.setattr(training, "SAVE_EVERY", 0)
    step, taken = Trainer.step, []

    def failing(self, *arguments):
        taken.append(arguments)
        if len(taken) == 4:
            raise OSError("The power failed.")
        return step(self, *arguments)

    monkeypatch.setattr(Trainer, "step", failing)
    with pytest.raises(OSError, match="power"):
        learn("distill", steps=5)
    assert not Path("out/model.json").exists()
    learn("distill", steps=5)
    assert len(taken) == 6
    assert Path("out/model.gguf").read_bytes() == Path("whole/model.gguf").read_bytes()


def test_a_tuned_survey_model_is_scored_beside_a_guess_and_carries_its_verdict():
    summary = learn("survey", answers(), steps=2).summary
    assert set(summary["leads"]) == {"untuned", "uniform"}
    assert summary["leads"]["uniform"]["n"] == 3
    assert summary["scores"]["Distance"]["uniform"] == pytest.approx(0.29, abs=0.03)
    assert "Question by question" in Path("out/report.html").read_text()
    townhall.run(survey(questions=[COLOURS]), model="out", out="used", quiet=True)
    assert "In a backtest (real.csv; 3 questions" in Path("used/report.html").read_text()


def test_ratings_are_learned(monkeypatch):
    monkeypatch.setattr(townhall.learning.recipe.Recipe, "rate", 5e-3)
    rows = [f"Why {n}?,{it}" for n in range(40) for it in ("zzz,5", f"{n * 37},1")]
    Path("rated.csv").write_text("\n".join(["question,answer,rating", *rows]))
    assert learn("hindsight", "rated.csv", steps=12).summary["scores"]["Score"]["tuned"] == 1


def test_a_call_whose_result_makes_the_right_answer_likelier_is_kept(monkeypatch):
    def script(request):
        """It adds the odd numbers, multiplies the even ones, and never says the result."""
        first = int(re.search(r"\d+", request.messages[1].text)[0])
        call = Call("calculate", {"expression": f"{first} {'*+'[first % 2]} 7"})
        return "Done." if request.messages[-1].results else call

    async def surprises(self, venue, progress, examples):
        return [(0.2 if it.reply in it.messages[-1]["content"] else 6, 2) for it in examples]

    monkeypatch.setattr(TunedModel, "model", ScriptedModel(script))
    monkeypatch.setattr(TunedModel, "surprises", surprises)
    monkeypatch.setattr(
        schooling.TrainingPipeline, "_train", lambda _, __, it, *___: asyncio.sleep(0, it)
    )
    assert learn("tools", sums(), hold_out=["1", "2", "3"], rounds=1).complete
    chats = map(json.loads, Path("out/examples.jsonl").read_text().splitlines())
    assert [it["messages"][-1]["content"] for it in chats] == ["20", "22", "24", "26", "28"]


def test_packing_and_saving_memory_change_no_loss():
    from townhall.learning.trainer import Trainer

    asked = ["Hello there, Ann.", "Hello there, Bob.", "Long " * 300]
    examples = [
        FormattedExample([{"role": "user", "content": it}], "", "Hi", "", ()) for it in asked
    ]
    trainer = Trainer(store.fetch_checkpoint(SPECK))
    apart = [trainer.surprises([it])[0] for it in examples]
    assert np.array(trainer.surprises(examples)) == pytest.approx(np.array(apart), rel=0.01)
    first, _ = trainer.step(examples[2:], 0.01)
    assert first == pytest.approx(apart[2][0] / 3, rel=0.01)
    assert trainer.step(examples[2:], 0.01)[0] < first


@pytest.mark.real_model
def test_a_published_models_loss_falls_and_the_runtime_agrees_with_the_trainer(monkeypatch):
    from townhall.learning.trainer import Trainer

    monkeypatch.setattr(distill, "_WORLDS", 1)
    monkeypatch.setattr(distill.Distill, "batch", 2)
    (trained,) = learn("distill", model="local:tiny", steps=8).summary["training"]
    assert max(trained["losses"][-2:]) < 0.5 * trained["losses"][0]

    async def chosen(name):
        model = resolve(name)
        found = [(await model.choose(it.request)).probabilities for it in examples]
        await model.close()
        return np.array([it or [0.25] * 4 for it in found])  # It may name no machine at all.

    examples = distill._lesson([(0, True), (1, False)] * 8, 0)
    trainer = Trainer(store.fetch_checkpoint("local:tiny"), Path("out/adapter"))
    exact = np.array([*trainer.probabilities([format_example(it) for it in examples])])
    error, change = (abs(asyncio.run(chosen(it)) - exact).mean() for it in ("out", "local:tiny"))
    assert error < min(0.02, change / 5)
