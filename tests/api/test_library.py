import asyncio
import gc
import subprocess
import sys

import pytest

import townhall
from tests.support import discussion, run, survey, varied


def test_every_public_name_imports_and_importing_is_silent():
    done = subprocess.run([sys.executable, "-c", "from townhall import *"], capture_output=True)
    assert done.returncode == 0
    assert done.stdout == b""
    assert done.stderr == b""


def test_results_come_as_data_frames():
    results, _ = run(survey(4), "a")
    assert list(results.answers().columns) == ["id", "age", "sex", "colour", "why"]
    assert results.shares(by="Sex").groupby("sex")["share"].sum().tolist() == pytest.approx(
        [1, 1], abs=1e-4
    )
    assert len(run(discussion(2, 1), "b")[0].transcript()) == 3
    with pytest.raises(townhall.InputError, match="no transcript"):
        results.transcript()


def test_run_works_inside_a_notebooks_loop_and_shows_inline():
    async def cell():
        return run(survey(), "out")[0]

    html = asyncio.run(cell())._repr_html_()
    assert "<svg" in html
    assert "<body" not in html


def test_two_studies_run_in_one_process():
    async def both():
        options = {"model": townhall.ScriptedModel(varied), "quiet": True}
        return await asyncio.gather(*(townhall.run_async(survey(), out=o, **options) for o in "ab"))

    gc.set_threshold(*(collecting := (701, 10, 10)))
    first, second = asyncio.run(both())
    assert gc.get_threshold() == collecting
    assert first.complete
    assert first.summary == second.summary


def test_a_scripts_own_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run(survey(), "out", lambda request: 1 / 0)


def test_convene_writes_what_it_has_and_raises_at_a_limit():
    async def main():
        model = townhall.ScriptedModel(varied)
        async with townhall.convene(model=model, out="out", max_calls=1) as scope:
            actors = [townhall.Actor(townhall.Person(name=name)) for name in "AB"]
            await townhall.Conversation(scope, actors).step()

    with pytest.raises(townhall.ModelError, match="max-calls"):
        asyncio.run(main())
    results = townhall.Results("out")
    assert results.complete is False
    assert len(results.transcript()) == 1
