"""Read a web page."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from townhall.core.errors import CallFailed
from townhall.core.text import one_line
from townhall.core.tool import MAX_OUTPUT, Tool, ToolError
from townhall.core.users_code import in_thread
from townhall.memory.documents import html_text, pdf_pages
from townhall.tools.functions import from_function
from townhall.tools.outside.host_policy import HostPolicy, address_of
from townhall.tools.sandbox import Sandbox

if TYPE_CHECKING:
    from townhall.tools.http import Response

_HEADERS = {"User-Agent": "Townhall", "Accept": "text/html, text/*;q=0.9, */*;q=0.5"}


class Pages(HostPolicy):
    """The `web` tool, which reads a web page or a PDF."""

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [self._apply_host_policy(from_function(self.read_page))]

    async def read_page(self, url: str, part: Annotated[int, Field(ge=1)] = 1) -> str:
        """Give the text of a web page or a PDF."""
        from townhall.tools import http

        address = address_of(url)
        try:
            reply = await http.request(
                "GET", address, _HEADERS, public_only=not self._is_named(address)
            )
        except CallFailed as error:  # A dead link is no reason to stop the task.
            raise ToolError(str(error)) from None
        if reply.status >= 300:
            raise ToolError(
                reply.text if reply.status < 400 else f"The site answered {reply.status}."
            )
        text, size = await in_thread(lambda: _text(reply)), (self.max_output or MAX_OUTPUT) - 50
        if part > (parts := max(1, -(-len(text) // size))):
            raise ToolError(f"The last part is {parts}.")
        return text[(part - 1) * size : part * size] + f"\n(Part {part} of {parts}.)" * (parts > 1)


def _text(reply: "Response") -> str:
    if reply.kind == "application/pdf":
        whole = "\n".join(pdf_pages(io.BytesIO(reply.data)))
    elif "html" in reply.kind and reply.text.strip():
        whole = "".join(html_text(reply.text, "# ", reply.address))
    else:
        return reply.text
    return "\n".join(filter(None, map(one_line, whole.splitlines())))
