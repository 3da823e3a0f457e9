import asyncio


async def wait() -> None:
    """Take longer than any time limit."""
    await asyncio.Event().wait()
