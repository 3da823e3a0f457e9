"""The llama.cpp runtime, as a program: `python server.py`, with its settings on standard input.

It runs apart from Townhall because it takes over Ctrl-C, cannot be stopped in the middle of a
prompt, and ends its process if the model is damaged. It prints its loopback address when it
is ready, and exits when standard input closes, so it never outlives its parent.
"""

import json
import os
import sys
import threading
from typing import Any


def serve() -> None:
    """Load the model, print its address, and serve until the parent process ends."""
    settings = json.loads(sys.stdin.readline())
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.n_ctx = settings["window"] * settings["slots"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    params.api_keys = [settings["key"]]
    params.ui = params.warmup = False
    params.verbosity = 1  # Errors only.
    # One slot and no flash attention give the same numbers to the last bit whatever is cached,
    # which is what lets a resumed run match an undisturbed one.
    params.n_parallel = settings["slots"]
    gpu, flash = _has_gpu(xllamacpp), xllamacpp.llama_flash_attn_type
    params.flash_attn_type = (
        flash.LLAMA_FLASH_ATTN_TYPE_AUTO if gpu else flash.LLAMA_FLASH_ATTN_TYPE_DISABLED
    )
    params.n_gpu_layers = -1 if gpu else 0  # With -1, as many as fit in its memory.
    # Holds the prefixes of speakers who are waiting for their turn: 25,000 tokens of the default.
    params.cache_ram_mib = 2048
    params.slot_prompt_similarity = 0.0
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    watch.join()


def _has_gpu(runtime: Any) -> bool:
    if os.environ.get("TOWNHALL_GPU") == "0":
        return False
    return any(device["type"].name.endswith("GPU") for device in runtime.get_device_info())


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
