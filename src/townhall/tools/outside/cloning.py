"""Copy a public git repository into the workspace."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from townhall.core.errors import InputError
from townhall.core.tool import Site, Tool, ToolError, handle
from townhall.tools.functions import from_function
from townhall.tools.outside.host_policy import HostPolicy, address_of
from townhall.tools.sandbox import Sandbox
from townhall.tools.sandbox.limits import Limits
from townhall.tools.sandbox.process import supervise
from townhall.tools.workspace import remove

_SETTINGS = (
    "protocol.allow=never",
    "protocol.http.allow=always",
    "protocol.https.allow=always",
    "http.followRedirects=false",
    "core.symlinks=false",
)
_ALONE = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
}
"""With none of the user's settings, git has no credentials to send and no hooks to run."""
_PASSED_ON = ("PATH", "SYSTEMROOT", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "GIT_SSL_CAINFO")


class Cloning(HostPolicy):
    """The `clone` tool, which copies a public git repository into the workspace."""

    kinds: ClassVar[set[str]] = {"workspace"}

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        if not shutil.which("git"):
            raise InputError("`clone` needs git. Install it, or remove that tool.")
        tool = from_function(self.clone_repository, "workspace")
        return [replace(self._apply_host_policy(tool), timeout=None)]

    async def clone_repository(self, site: Site, url: str) -> str:
        """Copy the files of a public git repository into the workspace."""
        from townhall.tools import http

        address, settings = address_of(url), list(_SETTINGS)
        if not self._is_named(address):
            found = await http.public_numbers(address)
            numbers = ",".join(f"[{it}]" if ":" in it else it for it in found)
            settings.append(f"http.curloptResolve={address.raw_host}:{address.port}:{numbers}")
        name = handle(address.path.rstrip("/").rpartition("/")[2].removesuffix(".git")) or "repo"
        if (folder := site.workspace / name).exists():
            raise ToolError(f"There is already a {name} in the workspace.")
        command = ["git", *(word for it in settings for word in ("-c", it)), "clone", "--quiet"]
        command += ["--depth=1", "--template=", "--", str(address), str(folder)]
        env = {key: it for key, it in os.environ.items() if key.upper() in _PASSED_ON} | _ALONE
        try:
            await supervise(command, b"", Limits(seconds=120), [site.workspace], env=env)
        except ToolError:
            remove(folder)
            raise
        remove(folder / ".git")
        return (
            f"Copied to {name}/, which has: {', '.join(sorted(it.name for it in folder.iterdir()))}"
        )
