"""Time a long group chat with tools against a small window, on the stand-in server.

    python -m benchmarks.long_chat [--turns 1000] [--window 2000]

The server refuses a prompt that is too long, and a call that is parted from its result. It runs
in another thread, whose time is not counted. Tools are called in both ways in turn.
"""

import argparse
import dataclasses
import itertools
import statistics
import tempfile
import time

import townhall
from tests.support import StandIn, serving
from townhall.models.remote import providers


def look_up(term: str) -> str:
    """Look a term up."""
    return f"{term} " * 10


def chat(url, args):
    agents = [townhall.Assistant(name=name, tools=[look_up]) for name in ("Ana", "Bo", "Cy", "Di")]
    team = townhall.Team(agents=agents, task="Plan a fair.", max_turns=args.turns, max_repeats=0)
    times = []

    def note(event):
        if isinstance(event, townhall.Said):
            times.append(time.thread_time())

    with tempfile.TemporaryDirectory() as out:
        options = {"model": "m", "base_url": url, "window": args.window, "quiet": True}
        results = townhall.run(team, out=out, on_event=note, **options)
        calls = (results.transcript().role == "tool").sum()
        print(f"{len(times) - 1} turns, {calls} tool calls, ended by {results.ended.reason}")
    return [after - before for before, after in itertools.pairwise(times)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--window", type=int, default=2000)
    args = parser.parse_args()
    for native in (False, True):
        print("The provider's own calls:" if native else "Constrained output:")
        providers.ANY_SERVER = dataclasses.replace(providers.ANY_SERVER, calls_tools=native)
        server = StandIn(context_limit=args.window)
        with serving(server.app()) as url:
            spent = chat(f"{url}/v1", args)
        fifths = [
            spent[index * len(spent) // 5 : (index + 1) * len(spent) // 5] for index in range(5)
        ]
        print(
            "CPU ms a turn, by fifths:",
            *(f"{1000 * statistics.mean(fifth):.1f}" for fifth in fifths),
        )
        print(f"The server refused {server.stats.rejected} of {server.stats.requests} requests.")


if __name__ == "__main__":
    main()
