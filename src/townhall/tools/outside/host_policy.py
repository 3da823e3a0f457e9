"""Decide which hosts a tool may reach when the model chooses the address."""

from dataclasses import replace
from typing import Self

from pydantic import ValidationInfo, model_validator
from yarl import URL

from townhall.core.data import Names, mistake
from townhall.core.inputs import need_grant
from townhall.core.tool import Arguments, Tool, ToolError
from townhall.tools.spec import Kit


class HostPolicy(Kit):
    """The base class of kits whose tools take a `url` from the model."""

    hosts: Names = ()
    """The hosts that need no approval. Only these may be private or on this machine."""

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        for index, host in enumerate(self.hosts):
            if not host or set(host) & set("/*@?# "):
                raise mistake("write a host like example.com or localhost:8000.", "hosts", index)
            need_grant(info, f"host:{host}", f"the study would send to {host}")
        self._grant_unasked(info, "*")
        return self

    def _is_named(self, url: URL) -> bool:
        """Tell whether an address is on one of `hosts`."""
        spellings = url.host_port_subcomponent, f"{url.host}:{url.port}"
        return any(host.lower() in spellings for host in self.hosts)

    def _apply_host_policy(self, tool: Tool) -> Tool:
        """Have a tool's `url` checked, and approved unless its host is named."""

        def check(arguments: Arguments) -> None:
            tool.check(arguments)
            address_of(arguments["url"])

        def needs_approval(arguments: Arguments) -> bool:
            return not self._is_named(address_of(arguments["url"]))

        return replace(tool, check=check, approve=needs_approval)


def address_of(text: str) -> URL:
    """Return the web address that a model wrote, or raise `ToolError` if it is none."""
    try:
        url = URL(text.strip() if "://" in text else f"https://{text.strip()}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise ToolError("Give a web address like https://example.com/page, with no user name.")
    return url.with_fragment(None)
