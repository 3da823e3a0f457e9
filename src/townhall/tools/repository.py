"""Shell commands that keep a workspace's history in git. They run in the sandbox, like all else."""

_GIT = (
    "git -c user.name=Townhall -c user.email=townhall@localhost -c safe.directory='*' "
    "-c init.defaultBranch=main"
)
DIFF = "changes.diff"

START = (
    f"{_GIT} init -q . && {_GIT} add -A && "
    f"{{ {_GIT} diff --cached --quiet || {_GIT} commit -q -m 'The files as they were found'; }}"
)


def finish(title: str, *, diff: bool) -> str:
    """Return the command that commits the workspace, and with `diff` also writes the changes.

    `title` must be quoted for the shell. Any hooks or settings that code has left in .git are
    removed.
    """
    steps = [
        "rm -rf .git/config .git/hooks",
        f"{_GIT} init -q . && echo /{DIFF} > .git/info/exclude",
        f"{_GIT} add -A",
        *([f"{_GIT} diff --cached --binary > {DIFF}"] if diff else []),
        f"{_GIT} diff --cached --stat {'--patch' if diff else ''}",
        f"{_GIT} commit -q --allow-empty -m {title}",
    ]
    return " && ".join(steps)
