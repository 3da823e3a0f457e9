"""The embedded model: what reusing prefixes saves, and its raw speed beside other runtimes.

    python -m benchmarks.embedded reuse FOLDER [--model M] [--people N]
    python -m benchmarks.embedded speed [--model M] [--rounds N]

FOLDER is as for `gss.py`. `speed` needs `llama-bench` on PATH. With `ctranslate2`, `transformers`
and `torch` installed it measures that too, on the SmolLM2 models; it cannot convert Granite.
"""

import argparse
import asyncio
import importlib.util
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import huggingface_hub

import townhall
from benchmarks.gss import TRAITS
from tests.support import read_csv
from tests.wire_server import WORDS
from townhall.core.model import Message
from townhall.models.embedded import store
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.models.embedded.model import EmbeddedModel
from townhall.models.embedded.threads import thread_count
from townhall.models.resolve import resolve

READ, WRITTEN = 256, 64
"""Tokens in a trial of each."""
_post = EmbeddedModel._post


def patch_requests(**fields):
    """Add these fields to every request that the embedded model is sent."""
    return mock.patch.object(
        EmbeddedModel, "_post", lambda self, route, body: _post(self, route, body | fields)
    )


def reuse(folder, model, people, *, brief):
    listed = json.loads((folder / "questions.json").read_bytes())
    others = {"id", "weight", *(question["id"] for question in listed)}
    columns = [column for column in read_csv(folder / "respondents.csv")[0] if column not in others]
    columns = TRAITS if brief else columns
    study = townhall.Survey(
        people={"file": folder / "respondents.csv", "columns": columns, "sample": people},
        questions=[
            {key: question[key] for key in ("id", "text", "options", "ordinal")}
            for question in random.Random(0).sample(listed, 10)
        ],
        asking="probabilities",
    )
    times, answers = [], set()
    for is_reused in (True, False):
        with tempfile.TemporaryDirectory() as out, patch_requests(cache_prompt=is_reused):
            started = time.monotonic()
            spent = townhall.run(study, model=model, out=out, quiet=True).spent
            times.append(time.monotonic() - started)
            answers.add(Path(out, "probabilities.csv").read_bytes())
        read = spent.prompt_tokens - spent.cached_tokens
        print(f"{spent.calls} calls read {read} of {spent.prompt_tokens} tokens: {times[-1]:.0f} s")
    print(f"{len(columns)} traits: {times[1] / times[0]:.2f} times as fast, ", end="")
    print("with the same probabilities" if len(answers) == 1 else "with other probabilities")


async def ours(model):
    """Time whole calls, as a study meets them."""

    async def timed(text, tokens):
        asked = townhall.Request(messages=(Message("user", text),), max_tokens=tokens)
        started, reply = time.monotonic(), await player.complete(asked)
        return reply.usage, time.monotonic() - started

    player = resolve(model)
    try:
        with patch_requests(cache_prompt=False, ignore_eos=True):
            await timed("Hello.", 1)
            long, reading = await timed(" ".join(random.choices(WORDS, k=READ - 50)), 1)
        with patch_requests(ignore_eos=True):
            await timed("Go on.", 1)
            more, writing = await timed("Go on.", WRITTEN)
    finally:
        await player.close()
    return {"Townhall": (long.prompt_tokens / reading, more.reply_tokens / writing)}


def llama_bench(model):
    line = ["llama-bench", "-m", store.fetch(model).file, "-t", str(thread_count()), "-fa", "0,1"]
    line += ["-p", str(READ), "-n", str(WRITTEN), "-r", "1", "-o", "json"]
    rows = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    best = (max(row["avg_ts"] for row in rows if row[size]) for size in ("n_prompt", "n_gen"))
    return {"llama-bench": tuple(best)}


def translator(model, folder):
    if model == "local" or not importlib.util.find_spec("ctranslate2"):
        return dict
    import ctranslate2

    entry = CATALOGUE[model]
    source = huggingface_hub.snapshot_download(
        entry.repo, revision=entry.revision, allow_patterns=entry.checkpoint_files
    )
    ctranslate2.converters.TransformersConverter(source).convert(folder, None, "int8", force=True)
    generator = ctranslate2.Generator(folder, compute_type="int8", intra_threads=thread_count())

    def seconds(read, written):
        lengths = {"min_length": written, "max_length": written}
        started = time.monotonic()
        generator.generate_batch([["the"] * read], include_prompt_in_result=False, **lengths)
        return time.monotonic() - started

    seconds(8, 1)
    return lambda: {"ctranslate2 int8": (READ / seconds(READ, 1), WRITTEN / seconds(1, WRITTEN))}


def speed(model, rounds):
    speeds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        third = translator(model, folder)
        for _ in range(rounds):
            for name, pair in (asyncio.run(ours(model)) | llama_bench(model) | third()).items():
                speeds[name].append(pair)
    for column, what in enumerate(("read", "written")):
        print(f"Tokens {what} a second, and Townhall's as a multiple of that")
        for name, pairs in speeds.items():
            ratios = [a[column] / b[column] for a, b in zip(speeds["Townhall"], pairs, strict=True)]
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"  {name:18} {statistics.median(pair[column] for pair in pairs):6.1f}  {spread}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["reuse", "speed"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--model", default="local")
    parser.add_argument("--people", type=int, default=3)
    parser.add_argument("--brief", action="store_true", help="Tell 9 traits, not all 17.")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.what == "reuse":
        reuse(args.folder, args.model, args.people, brief=args.brief)
    else:
        speed(args.model, args.rounds)


if __name__ == "__main__":
    main()
