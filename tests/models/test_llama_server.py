"""The remote client against a real server: llama.cpp's, serving the smallest model."""

import asyncio
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import PIL.Image
import pytest

import townhall
from tests.support import run_on, survey
from townhall.core.events.common import Called
from townhall.journal import read_revision
from townhall.memory import episodes
from townhall.models.embedded import store
from townhall.models.embedded.threads import thread_count

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on PATH"),
]


@pytest.fixture
def llama(monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    monkeypatch.setenv("TOWNHALL_API_KEY", "right")
    arguments = ["llama-server", "-m", store.fetch("local:tiny").file, "--api-key", "right"]
    arguments += [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "768",
        "-np",
        "1",
        "-t",
        str(thread_count()),
    ]
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            for _ in range(300):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}/v1")
        finally:
            process.kill()


def test_a_survey_and_a_wrong_key(llama, monkeypatch):
    results = run_on(llama, survey(3), "out")
    assert results.complete
    assert results.summary["questions"]["colour"]["n"] == 3
    assert results.spent.cached_tokens > 0

    monkeypatch.setenv("TOWNHALL_API_KEY", "wrong")
    with pytest.raises(townhall.InputError, match="401"):
        run_on(llama, survey(4), "out")


def test_it_has_no_eyes_and_no_embeddings(llama):
    PIL.Image.new("RGB", (9, 9)).save("a.png")
    with pytest.raises(townhall.InputError, match="cannot see images"):
        run_on(llama, townhall.Experiment(people=[{}], stimuli=["A", {"image": "a.png"}]), "a")

    async def main():
        async with townhall.convene(model="m", base_url=llama.url, out="out") as scope:
            return await scope.embed(["Tea"])

    assert len(asyncio.run(main()).vectors[0]) == 384


def test_history_outgrows_a_window_that_the_server_never_told(llama, monkeypatch):
    monkeypatch.setattr(episodes, "_LONGEST_SUMMARY", episodes._SHORTEST_SUMMARY)  # For speed.
    ana = townhall.Actor(townhall.Person(name="Ana"))

    async def main():
        async with townhall.convene(model="m", base_url=llama.url, out="out") as scope:
            room = townhall.Conversation(scope, [ana])
            for number in range(45):
                room.broadcast(f"Shop {number} sells tea, and it opens at nine every day.")
            return await ana.choose(scope, "Tea or coffee?", ["Tea", "Coffee"])

    assert sum(asyncio.run(main()).probabilities) == pytest.approx(1)
    calls = read_revision(Path("out")).all(Called)
    assert "condense 1" in calls[0].path
    assert max(call.usage.prompt_tokens for call in calls) < 768
