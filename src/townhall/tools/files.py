"""The tools that read and write the workspace without running any code.

A tool function's source is its version, so editing one makes stored calls to it new ones.
"""

from dataclasses import replace
from pathlib import Path

from townhall.core.files import decoded
from townhall.core.tool import Arguments, Site, Tool, ToolError
from townhall.tools.functions import from_function
from townhall.tools.workspace import is_utf8


def file_tools() -> list[Tool]:
    """Return the tools that list, read and write files."""
    listing, reading, writing = (
        from_function(function, "workspace") for function in (list_files, read_file, write_file)
    )

    async def write_unless_other_encoding(arguments: Arguments, site: Site) -> str:
        file = inside(site.workspace, path := arguments["path"])
        if file.is_file() and not is_utf8(file.read_bytes()):
            raise ToolError(f"{path} is not UTF-8 text, so it is not replaced. Use another name.")
        return await writing.run(arguments, site)

    return [listing, reading, replace(writing, run=write_unless_other_encoding)]


def list_files(workspace: Path) -> str:
    """List the files in the workspace."""
    names = (it.relative_to(workspace).as_posix() for it in workspace.rglob("*") if it.is_file())
    return "\n".join(sorted(names))


def read_file(workspace: Path, path: str, from_line: int = 1) -> str:
    """Give the text of a file in the workspace."""
    if (text := decoded(existing(workspace, path).read_bytes())) is None:
        raise ToolError(f"{path} is not text.")
    return "".join(text.splitlines(keepends=True)[max(from_line - 1, 0) :])


def write_file(workspace: Path, path: str, text: str) -> str:
    """Write a file in the workspace, replacing any of that name."""
    file = inside(workspace, path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    except OSError as error:  # Its own message would tell where the workspace is.
        raise ToolError(f"Cannot write {path}: {error.strerror}.") from None
    return f"Wrote {path}."


def existing(workspace: Path, path: str) -> Path:
    """Return the path of a file in the workspace, or raise `ToolError` if there is none."""
    if not (file := inside(workspace, path)).is_file():
        raise ToolError(f"There is no file {path}. There are: {list_files(workspace) or 'none'}")
    return file


def inside(workspace: Path, path: str) -> Path:
    """Return the path for a name in the workspace, or raise `ToolError` if it leads outside."""
    file = (workspace / path.removeprefix("/workspace/")).resolve()
    if not file.is_relative_to(workspace.resolve()):
        raise ToolError(f"{path} is outside the workspace. Give a name like notes.txt.")
    return file
