"""A subset of Python, in an interpreter that has no system calls. It works on every platform."""

from pathlib import Path

from townhall.core.tool import ToolError
from townhall.tools.sandbox.limits import MOST_OUTPUT, Limits
from townhall.tools.workspace import MEGABYTES


async def run(code: str, workspace: Path, limits: Limits) -> str:
    import pydantic_monty as monty

    bounds: monty.ResourceLimits = {
        "max_feed_duration_secs": limits.seconds,
        "max_total_sleep_secs": limits.seconds,
        "max_memory": limits.megabytes << 20,
        "max_suspensions": 100_000,  # Each use of a file is one.
    }
    printed = monty.CollectString(MOST_OUTPUT)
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
            ):
                value = await session.feed_run(
                    code, print_callback=printed, mount=mount, cwd="/workspace"
                )
        except monty.MontyCrashedError as crash:
            raise limits.passed("time" if crash.timed_out else "memory", printed.output) from None
        except monty.MontyError as error:
            if isinstance(cause := error.exception(), TimeoutError):
                raise limits.passed("time", printed.output) from None
            if isinstance(cause, MemoryError):
                which = "output" if len(printed.output.encode()) > MOST_OUTPUT // 2 else "memory"
                raise limits.passed(which, printed.output) from None
            has_lines = isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError)
            told = error.display() if has_lines else error  # type: ignore[attr-defined]
            raise ToolError(f"{printed.output}{told}") from None
    return printed.output + ("" if value is None else repr(value))
