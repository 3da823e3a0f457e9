"""The back end that runs llama.cpp on this machine."""

import asyncio
import contextlib
import json
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from townhall.core.errors import Halted
from townhall.core.model import Profile
from townhall.core.text import one_line
from townhall.models.embedded.threads import thread_count
from townhall.models.remote.failures import Failure
from townhall.models.remote.model import RemoteModel
from townhall.models.remote.providers import ANY_SERVER
from townhall.models.remote.wire import Json

RUNTIME = replace(ANY_SERVER, continues=True, keeps_bounds=True, embedder=None)


def chat_in(body: Json) -> tuple[list[Json], str]:
    """Return the messages that the chat template is applied to, and the words that follow them."""
    messages = [{**message, "content": as_text(message["content"])} for message in body["messages"]]
    lead = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
    return messages, lead


class EmbeddedModel(RemoteModel):
    """A client of its own private server, which starts at the first call that needs it."""

    def __init__(self, profile: Profile, file: Path, timeout: float) -> None:
        key = secrets.token_urlsafe()  # Keeps other programs and web pages off the port.
        super().__init__(profile, RUNTIME, name="embedded", url="", key=key, timeout=timeout)
        self._host = "the embedded model"
        self._file = file
        self._runtime: _Runtime | None = None
        self.start_lock = asyncio.Lock()
        self._cleanup = contextlib.ExitStack()

    async def close(self) -> None:
        self._cleanup.close()
        self._runtime = None
        await super().close()

    async def _exchange(self, body: Json) -> Json | Failure:
        """Render the chat ourselves and complete it as plain text.

        The runtime's chat route puts an empty thinking block before a reply that is begun for
        the model, but not before that reply once it is history, which spoils the cached prefix.
        """
        async with self.start_lock:
            if self._runtime is None:
                self._runtime = self._cleanup.enter_context(_Runtime.spawn())
                settings = {"file": str(self._file), "key": self._key, "threads": thread_count()}
                settings |= {"window": self.profile.window, "slots": self.profile.max_concurrency}
                self._url = await self._runtime.load(settings)
        self._runtime.check()

        messages, lead = chat_in(body)
        chat = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        rendered = await self._post("apply-template", chat)
        if isinstance(rendered, Failure):
            return rendered
        plain = {key: body[key] for key in ("max_tokens", "temperature", "seed")}
        plain |= {"prompt": rendered["prompt"] + lead, "stop": body.get("stop", [])}
        if "logprobs" in body:
            plain["n_probs"] = 40
        if "response_format" in body:
            plain["json_schema"] = body["response_format"]["json_schema"]["schema"]
        data = await self._post("v1/completions", plain)
        if not isinstance(data, Failure):
            choice = data["choices"][0]
            choice["message"] = {"content": lead + choice["text"]}
        return data


class _Runtime:
    """The process that runs `server.py`."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        self._process = process
        self._log = log

    @classmethod
    @contextlib.contextmanager
    def spawn(cls) -> Iterator["_Runtime"]:
        """Start the process, and kill it on leaving the context."""
        # -P keeps this folder's modules from shadowing any that the runtime imports.
        command = [sys.executable, "-P", str(Path(__file__).with_name("server.py"))]
        pipe = subprocess.PIPE
        with (
            tempfile.TemporaryFile() as log,
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
            ) as process,
        ):
            try:
                yield cls(process, log)
            finally:
                process.kill()

    async def load(self, settings: Json) -> str:
        """Load a model and give the address that it is served at."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin
        assert stdout
        stdin.write(json.dumps(settings).encode() + b"\n")
        stdin.flush()
        while line := await asyncio.to_thread(stdout.readline):
            if line.startswith(b"http"):
                return line.decode().strip()
        raise self._exit_error()

    def check(self) -> None:
        """Raise `Halted` if the process has ended."""
        if self._process.poll() is not None:
            raise self._exit_error()

    def _exit_error(self) -> Halted:
        self._log.seek(0)
        last_output = one_line(self._log.read().decode(errors="replace"))[-300:]
        remedy = "Check that it fits in memory, or fetch it anew (see `townhall models --help`)."
        if "libgomp" in last_output:
            remedy = "Install the system's OpenMP library: libgomp1 on Debian and Ubuntu."
        return Halted(f"The embedded model stopped ({last_output or 'it was killed'}). {remedy}")


def as_text(text: str) -> str:
    """Break up anything like `<|end_of_text|>`, which the runtime would take as a command."""
    return text.replace("<|", "<\N{ZERO WIDTH SPACE}|")
