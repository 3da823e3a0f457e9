"""A subset of Python, in an interpreter that has no system calls. It works on every platform."""

import asyncio
import contextlib
import io
from pathlib import Path

from townhall.core.tool import ToolError
from townhall.tools.sandbox.limits import MOST_OUTPUT, Limits
from townhall.tools.workspace import MEGABYTES


async def run(code: str, workspace: Path, limits: Limits) -> str:
    """Run Python in Monty, and return what it printed and the value of its last expression."""
    import pydantic_monty as monty

    bounds: monty.ResourceLimits = {
        "max_feed_duration_secs": limits.seconds,
        "max_total_sleep_secs": limits.seconds,
        "max_memory": limits.megabytes << 20,
        "max_suspensions": 100_000,  # Each use of a file is one.
    }
    # Monty's own cap on output lets the code run on to its time limit.
    printed, output_limit, loop = io.StringIO(), asyncio.timeout(None), asyncio.get_running_loop()

    def collect(stream: str, text: str) -> None:
        if printed.tell() <= MOST_OUTPUT < printed.tell() + printed.write(text[:MOST_OUTPUT]):
            loop.call_soon_threadsafe(stop)

    def stop() -> None:
        with contextlib.suppress(RuntimeError):  # It has ended by itself.
            output_limit.reschedule(0)

    with monty.MountDir(
        host_path=workspace,
        virtual_path="/workspace",
        mode="read-write",
        write_bytes_limit=MEGABYTES << 20,
    ) as mount:
        try:
            async with (
                monty.AsyncMonty(request_timeout=limits.seconds + 5) as pool,
                pool.checkout(limits=bounds) as session,
                output_limit,
            ):
                value = await session.feed_run(
                    code, print_callback=collect, mount=mount, cwd="/workspace"
                )
        except TimeoutError:
            raise limits.exceeded_error("output", printed.getvalue()) from None
        except monty.MontyCrashedError as crash:
            raise limits.exceeded_error(
                "time" if crash.timed_out else "memory", printed.getvalue()
            ) from None
        except monty.MontyError as error:
            if isinstance(cause := error.exception(), TimeoutError | MemoryError):
                which = "time" if isinstance(cause, TimeoutError) else "memory"
                raise limits.exceeded_error(which, printed.getvalue()) from None
            has_lines = isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError)
            told = error.display() if has_lines else error  # type: ignore[attr-defined]
            raise ToolError(f"{printed.getvalue()}{told}") from None
    return printed.getvalue() + ("" if value is None else repr(value))
