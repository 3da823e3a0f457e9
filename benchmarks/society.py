"""What towns and feeds cost Townhall itself, on the stand-in server.

    python -m benchmarks.society schedule   running ahead against lock-step, with uneven latency
    python -m benchmarks.society town       time and memory, up to 1,000 residents for a day
    python -m benchmarks.society feed       the same, up to 10,000 people for 10 rounds

The server and each run have a process of their own, so that neither counts for the other.
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import random
import resource
import tempfile
import time
from pathlib import Path

from aiohttp import web

import townhall
from tests.support import serving
from tests.wire_server import Settings, WireServer

PROCESSES = multiprocessing.get_context("spawn")
SHAPE = 1.0
"""Of the log-normal latency: one call in twenty takes five times the median."""


def _serve(median, pipe):
    @web.middleware
    async def delay(request, handler):
        """A request takes as long whenever it is sent, so both schedules meet the same delays."""
        response = await handler(request)
        await asyncio.sleep(median * random.Random(await request.read()).lognormvariate(0, SHAPE))
        return response

    app = WireServer(Settings()).app()
    app.middlewares.append(delay)
    with serving(app) as address:
        pipe.send(f"{address}/v1")
        pipe.recv()


@contextlib.contextmanager
def server(median):
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_serve, args=(median, theirs))
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()


def _run(url, kind, size, concurrency, lockstep):
    people = {"population": "us-adults", "sample": size, "columns": ["age", "sex", "education"]}
    news = [
        {"id": "market", "text": "The market is closing."},
        {"id": "river", "text": "The river is rising."},
    ]
    if kind == "town":
        study = townhall.Town(people=people, news=news)
        study._lockstep = lockstep
    else:
        poll = [{"id": "worry", "text": "Are you worried?", "options": ["Yes", "No"]}]
        news = [
            item | {"known_by": [str(n) for n in range(first, size, 10)]}
            for first, item in enumerate(news, 1)
        ]
        study = townhall.Feed(people=people, news=news, rounds=10, poll=poll)
    with tempfile.TemporaryDirectory() as out:
        started, cpu = time.monotonic(), time.process_time()
        results = townhall.run(
            study, model="m", base_url=url, out=out, concurrency=concurrency, quiet=True
        )
        assert results.summary["complete"]
        return {
            "calls": results.spent.calls,
            "seconds": time.monotonic() - started,
            "cpu": time.process_time() - cpu,
            "MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            "transcript": Path(out, "transcript.jsonl").read_bytes(),
        }


def run(*arguments):
    with PROCESSES.Pool(1) as pool:
        return pool.apply(_run, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["schedule", "town", "feed"])
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--latency", type=float, default=0.2, help="the median, in seconds")
    parser.add_argument("--concurrency", type=int, default=256)
    options = parser.parse_args()
    if options.part == "schedule":
        with server(options.latency) as url:
            size = (options.sizes or [200])[0]
            ahead, locked = (
                run(url, "town", size, options.concurrency, figures) for figures in (False, True)
            )
        print(
            f"{ahead['calls']:,} calls: {ahead['seconds']:.0f} s, "
            f"and {locked['seconds']:.0f} s in lock-step"
        )
        print(f"{locked['seconds'] / ahead['seconds']:.2f} times as fast")
        print(f"identical transcripts: {ahead['transcript'] == locked['transcript'] != b''}")
        return
    with server(0) as url:
        for size in (
            options.sizes or {"town": [100, 300, 1000], "feed": [1000, 3000, 10_000]}[options.part]
        ):
            lockstep = run(url, options.part, size, 16, False)
            print(
                f"{size:,} people: {lockstep['calls']:,} calls, {lockstep['seconds']:.0f} s, "
                f"{lockstep['MiB']:.0f} MiB, "
                f"{1000 * lockstep['cpu'] / lockstep['calls']:.2f} ms of CPU a call"
            )


if __name__ == "__main__":
    main()
