"""What tools have in common if the model chooses their address."""

from dataclasses import replace
from typing import Self

from pydantic import ValidationInfo, model_validator
from yarl import URL

from townhall.core.data import Names, mistake
from townhall.core.inputs import need_grant
from townhall.core.tool import Arguments, Tool, ToolError
from townhall.tools.spec import Kit


class Roaming(Kit):
    hosts: Names = ()
    """Those that need no approval. They alone may be private or on this machine."""

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        for at, host in enumerate(self.hosts):
            if not host or set(host) & set("/*@?# "):
                raise mistake("write a host like example.com or localhost:8000.", "hosts", at)
            need_grant(info, f"host:{host}", f"the study would send to {host}")
        self._grant_unasked(info, "*")
        return self

    def _is_named(self, url: URL) -> bool:
        spellings = url.host_port_subcomponent, f"{url.host}:{url.port}"
        return any(it.lower() in spellings for it in self.hosts)

    def _roaming(self, tool: Tool) -> Tool:
        """Have a tool's `url` checked, and approved unless its host is named."""

        def check(arguments: Arguments) -> None:
            tool.check(arguments)
            address_of(arguments["url"])

        def is_strange(arguments: Arguments) -> bool:
            return not self._is_named(address_of(arguments["url"]))

        return replace(tool, check=check, approve=is_strange)


def address_of(given: str) -> URL:
    try:
        url = URL(given.strip() if "://" in given else f"https://{given.strip()}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise ToolError("Give a web address like https://example.com/page, with no user name.")
    return url.with_fragment(None)
