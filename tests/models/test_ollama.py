"""Ollama cuts a prompt that is too long without saying so, so none is sent to it."""

from dataclasses import replace

import pytest

import townhall
from townhall.models.remote import providers

pytestmark = pytest.mark.usefixtures("no_charts")

LONG = townhall.Survey(people=[{"background": "I keep bees. " * 2000}], questions=["Why?"])


@pytest.fixture(params=["provider", "address"])
def ollama(request, serve, monkeypatch):
    """Put a stand-in server in Ollama's place, and return the options that reach it."""
    server = serve()
    moved = replace(providers.PROVIDERS["ollama"], url=server.url)
    monkeypatch.setitem(providers.PROVIDERS, "ollama", moved)
    if request.param == "provider":
        return {"model": "ollama:m", "quiet": True}
    return {"model": "m", "base_url": server.url, "quiet": True}


def test_a_prompt_beyond_the_window_is_not_answered(ollama):
    results = townhall.run(LONG, **ollama)
    assert not results.complete
    assert "--window" in results.summary["problem"]


def test_a_larger_window_lets_it_through(ollama):
    assert townhall.run(LONG, window=16_000, **ollama).complete
