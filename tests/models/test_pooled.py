"""One model at several addresses."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.support import cli, refusal, run_on, survey
from townhall.core.model import Message
from townhall.models import pooled

pytestmark = pytest.mark.usefixtures("no_charts")


def on_all(servers, study, out="out", **options):
    urls = [it.url for it in servers]
    return townhall.run(study, model="m", base_url=urls, out=out, quiet=True, **options)


def test_calls_are_shared_out_and_give_the_answers_of_one_server(serve):
    servers = [serve(latency=0.01) for _ in range(3)]
    on_all(servers, survey(60))
    run_on(alone := serve(), survey(60), "one")
    counts = [it.stats.requests for it in servers]
    assert sum(counts) == alone.stats.requests
    assert min(counts) > 15
    assert Path("out/answers.csv").read_bytes() == Path("one/answers.csv").read_bytes()


@pytest.mark.parametrize("faults", ["500:1", "reset:1", "429:1"])
def test_an_address_that_fails_is_left_alone(serve, faults, monkeypatch):
    monkeypatch.setattr(pooled, "FIRST_REST", 60)
    bad, good = serve(faults=faults, retry_after=1000), serve()
    assert on_all([bad, good], survey(40), concurrency=4).summary["missing"] == 0
    assert 1 <= bad.stats.requests <= 4


def test_an_address_that_lacks_the_model_is_dropped(serve):
    bad, good = serve(intercept=lambda body: refusal(404, "No such model.")), serve()
    assert on_all([bad, good], survey(40), concurrency=4).summary["missing"] == 0
    assert 1 <= len(bad.bodies) <= 4
    with pytest.raises(townhall.InputError, match="No such model"):
        on_all([bad, serve(intercept=bad.intercept)], survey(), "none")


def test_an_address_that_comes_back_is_used_again(serve, monkeypatch):
    monkeypatch.setattr(pooled, "FIRST_REST", 0.001)
    late, good = serve(latency=0.005), serve(latency=0.005)
    late.intercept = lambda body: refusal(503, "Loading.") if len(late.bodies) < 3 else None
    assert on_all([late, good], survey(60), concurrency=4).complete
    assert late.stats.requests > 15


def test_when_all_fail_the_run_stops_and_the_flag_may_be_repeated(serve):
    a, b = serve(faults="500:1"), serve(faults="500:1")
    done = cli("run", "survey", "--model", "m", "--base-url", a.url, "--base-url", b.url)
    assert done.returncode == 3
    assert bool(a.stats.requests and b.stats.requests)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=6), st.text(max_size=5))
def test_a_speaker_keeps_to_one_of_the_least_busy(loads, speaker):
    first, later = (
        townhall.Request(messages=(Message("system", speaker), Message("user", it))) for it in "ab"
    )
    chosen = pooled.least_busy(dict(enumerate(loads)), first)
    assert loads[chosen] <= 1.25 * min(loads)
    assert pooled.least_busy(dict(enumerate(loads)), later) == chosen
