"""Real Dask workers, as processes on loopback."""

import asyncio
import contextlib
import socket
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

import townhall
from tests.support import (
    COLOURS,
    FAULTS,
    WHY,
    cli,
    command,
    completion,
    discussion,
    refusal,
    run,
    run_on,
    survey,
    write_study,
)
from townhall.cluster import pool as crew
from townhall.cluster.local import local_cluster
from townhall.engine.templates import write_template

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.fixture(scope="module")
def address():
    """A cluster that outlives its runs, as a real one does."""
    loop, stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    (thread := threading.Thread(target=loop.run_forever)).start()
    starting = stack.enter_async_context(local_cluster(2))
    yield asyncio.run_coroutine_threadsafe(starting, loop).result()
    asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()


def workers(parent=None):
    children = psutil.Process(parent).children()
    return {it for it in children if "townhall.cluster.local" in it.cmdline()}


def same(name, *folders):
    return len({Path(folder, name).read_bytes() for folder in folders}) == 1


@pytest.mark.parametrize(
    ("template", "output", "travels"),
    [
        ("survey", "answers.csv", True),
        ("ad-test", "choices.csv", True),
        ("dataset", "records.csv", True),
        ("focus-group", "transcript.jsonl", False),
        ("group-chat", "transcript.jsonl", False),
    ],
)
def test_a_cluster_gives_the_bytes_of_one_process(
    template, output, travels, address, serve, monkeypatch
):
    study, play, played = (
        townhall.load_study(write_template(template, Path("s"))),
        crew.WorkerPool.play,
        [],
    )

    async def noted(*arguments):
        played.append(await play(*arguments))
        return played[-1]

    monkeypatch.setattr(crew.WorkerPool, "play", noted)
    alone, shared = serve(), serve()
    run_on(alone, study, "one")
    assert run_on(shared, study, "many", cluster=address).complete
    assert same(output, "one", "many")
    assert shared.stats.requests == alone.stats.requests
    assert all(played)
    assert played or not travels


def test_limits_and_retries_are_counted_in_one_place(address, serve):
    server, study = serve(faults=FAULTS), survey(30)
    assert not run_on(server, study, "many", cluster=address, max_calls=25).complete
    assert server.stats.requests == 25
    assert run_on(server, study, "many", cluster=address).complete
    assert server.stats.duplicate_requests == 0
    run_on(serve(faults=FAULTS), study, "one")
    assert same("answers.csv", "one", "many")


def test_a_key_stays_where_it_is_set_and_a_wrong_one_is_said(address, serve, monkeypatch):
    monkeypatch.setenv("TOWNHALL_API_KEY", "only-here")
    server = serve(intercept=lambda body: refusal(401, "No such key."))
    with pytest.raises(townhall.InputError, match="No such key"):
        run_on(server, survey(), "out", cluster=address)
    assert [it.get("Authorization") for it in server.headers] == [None, None]


def test_a_worker_that_cannot_call_the_model_is_left_out(address, serve, capsys):
    server = serve()
    server.intercept = lambda body: refusal(401, "No.") if len(server.bodies) == 1 else None
    options = {"model": "m", "base_url": server.url, "cluster": address}
    assert townhall.run(survey(8), out="out", **options).summary["missing"] == 0
    assert "A worker is left out" in capsys.readouterr().err


def test_a_model_that_is_an_object_is_called_where_it_lives(address):
    _, requests = run(survey(), "one")
    assert len(run(survey(), "many", cluster=address)[1]) == len(requests)
    assert same("answers.csv", "one", "many")


def test_a_killed_worker_loses_nothing_and_all_sockets_are_on_loopback(serve):
    others, study, hosts = workers(), survey(40), set()
    run_on(serve(), study, "one")
    server = serve(latency=0.02)

    def kill_one(body):
        if len(server.bodies) == 30:
            ours = workers() - others
            for process in (psutil.Process(), *ours):
                for it in process.net_connections():
                    hosts.update(end.ip for end in (it.laddr, it.raddr) if end)
            ours.pop().kill()

    server.intercept = kill_one
    assert run_on(server, study, "many", cluster="local:2", concurrency=4).complete
    assert same("answers.csv", "one", "many")
    assert server.stats.duplicate_requests <= 4
    assert hosts == {"127.0.0.1"}
    assert workers() == others


def test_a_killed_driver_loses_only_calls_in_flight_and_leaves_no_worker(serve, tmp_path):
    study, reached = survey(40), threading.Event()
    run_on(serve(), study, "one")
    server = serve(latency=0.02)
    server.intercept = lambda body: reached.set() if len(server.bodies) >= 37 else None
    line = ["run", write_study(tmp_path, study), "--model", "m", "--base-url", server.url]
    line += ["--out", "killed", "--concurrency", 4, "--cluster", "local:2"]
    with subprocess.Popen(command(*line)) as driver:
        assert reached.wait(90)
        theirs = workers(driver.pid)
        driver.kill()
    _, alive = psutil.wait_procs(theirs, timeout=3)
    assert len(theirs) == 2
    assert [it for it in alive if it.status() != "zombie"] == []
    assert run_on(server, study, "killed").complete
    assert server.stats.duplicate_requests <= 4
    assert same("answers.csv", "one", "killed")


@pytest.mark.real_model
def test_workers_play_the_embedded_model_to_the_same_bytes():
    study = survey(4, [COLOURS, {**WHY, "themes": False}])
    for out, cluster in (("one", None), ("many", "local:2")):
        townhall.run(study, model="local:tiny", out=out, cluster=cluster, quiet=True)
    assert same("answers.csv", "one", "many")
    assert same("probabilities.csv", "one", "many")


@pytest.mark.parametrize(
    ("given", "message"),
    [("local", "write local:2"), ("local:0", "1 to 256"), ("http://a:1", "tcp://head:8786")],
)
def test_a_mistyped_cluster_is_refused(given, message):
    done = cli("run", "survey", "--cluster", given)
    assert done.returncode == 2
    assert message in done.stderr
    assert Path("runs").exists() is False


def test_a_scheduler_that_is_not_there_is_said(serve, monkeypatch):
    monkeypatch.setattr(crew, "CONNECTING", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        where = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(townhall.InputError, match="Cannot reach a Dask scheduler"):
            run_on(serve(), discussion(), "out", cluster=where)


def test_a_cluster_stops_on_empty_replies_and_asks_again_for_missing_ones(address, serve):
    server = serve(intercept=lambda body: completion(""))
    assert not run_on(server, survey(4, [COLOURS]), "out", cluster=address).complete
    server.intercept = lambda body: completion("") if "age: 21" in str(body) else None
    summary = run_on(server, survey(4, [COLOURS]), "out", cluster=address).summary
    assert summary["complete"]
    assert summary["missing"] == 1
    server.intercept = None
    results = run_on(server, survey(4, [COLOURS]), "out", cluster=address, retry_missing=True)
    assert results.summary["missing"] == 0
    assert results.spent.calls == 1
