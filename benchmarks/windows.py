"""Count what an unknown context window costs, on the stand-in server.

    python -m benchmarks.windows [--rounds 100] [--window 2000] [--turns 4000]

It counts the refusals that a discussion and a set of interviews meet from a server with a small
window, and the characters that a long discussion sends to a server that refuses nothing.
"""

import argparse
import tempfile

import townhall
from tests.support import people, serving
from tests.wire_server import Settings, WireServer

SPEAKERS = 8


def play(study, window, concurrency=16):
    server = WireServer(Settings(context_limit=window))
    with serving(server.app()) as url, tempfile.TemporaryDirectory() as out:
        options = {"model": "m", "base_url": f"{url}/v1", "concurrency": concurrency}
        results = townhall.run(study, out=out, quiet=True, **options)
        if not results.complete:
            raise SystemExit(results.summary["problem"])
    return server.stats


def discussion(rounds):
    return townhall.Discussion(people=people(SPEAKERS), topic="Tea or coffee?", rounds=rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--window", type=int, default=2000)
    parser.add_argument("--turns", type=int, default=4000)
    args = parser.parse_args()

    stats = play(discussion(args.rounds), args.window)
    print(f"Discussion of {args.rounds} rounds: {stats.rejected} of {stats.requests} refused")
    guide = [f"And what of tea number {number}?" for number in range(12)]
    interviews = townhall.Discussion(
        people=people(20), topic="Tea?", format="interviews", guide=guide, follow_ups=0
    )
    for concurrency in (1, 16):
        stats = play(interviews, 700, concurrency)
        print(
            f"20 interviews, {concurrency} at a time: {stats.rejected} of {stats.requests} refused"
        )
    for turns in (args.turns // 2, args.turns):
        stats = play(discussion(turns // SPEAKERS), None)
        print(f"{turns} turns with no window: {stats.prompt_chars / 1e6:,.0f} million characters")


if __name__ == "__main__":
    main()
