"""Tools with which an agent starts helpers and sends them messages.

Each helper may spend only a share of the run's limits on calls and money.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from townhall.core.agent import Agent
from townhall.core.model import Model
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import name_key, one_line
from townhall.core.tool import Site, Tool, ToolError
from townhall.models.budgeted import Allowance, AllowanceLimited, AllowanceSpent
from townhall.tools.functions import from_function
from townhall.worlds.consulting import put

SAYS = load_prompts(__package__, "delegating")


@dataclass
class HelperPool:
    """The helpers that one agent has started, and the two tools with which it manages them."""

    lead: str
    """The name of the agent that starts the helpers."""
    room: str
    hire: Callable[[str], Agent]
    """Makes a helper with the given name."""
    most: int
    """The most helpers that may be started."""
    share: float
    """The fraction of the run's limits that each helper may spend."""
    max_calls: int
    """The most model calls that each helper may make."""
    model: str | Model | None
    """The lead's own model, if it has one."""
    _helpers: dict[str, tuple[Agent, Allowance]] = field(default_factory=dict)

    def tools(self) -> list[Tool]:
        """Return the `start_helper` and `message_helper` tools."""
        tools = (
            from_function(method, "inline") for method in (self.start_helper, self.message_helper)
        )
        return [replace(tool, timeout=None) for tool in tools]

    async def start_helper(self, site: Site, name: str, task: str) -> str:
        """Hand a task to a new helper, who has your tools and files, and get its report."""
        if not (name := one_line(name)[:40]) or name_key(name) in self._helpers:
            raise ToolError(SAYS["taken"])
        if len(self._helpers) == self.most:
            raise ToolError(SAYS["too_many"].format(names=", ".join(self._helpers)))
        self._helpers[name_key(name)] = self.hire(name), await self._allowance(site.scope)
        return await self.message_helper(site, name, task)

    async def message_helper(self, site: Site, name: str, text: str) -> str:
        """Send a message to a helper that you started, and get its reply."""
        if (key := name_key(one_line(name)[:40])) not in self._helpers:
            raise ToolError(SAYS["unknown"].format(names=", ".join(self._helpers) or "none"))
        agent, allowance = self._helpers[key]
        scope = replace(
            site.scope, model=AllowanceLimited(site.scope.on(self.model).model, allowance)
        )
        try:
            return await put(scope.watched(allowance.count), self.lead, agent, text, self.room)
        except AllowanceSpent:
            raise ToolError(SAYS["spent"].format(name=agent.name)) from None

    async def _allowance(self, scope: Scope) -> Allowance:
        """Return what a new helper may spend.

        The run's limits are stored in the journal, so that a run that is resumed with other limits
        still replays the same way.
        """
        context, key = scope.context, scope.key("limits")
        if (limits := context.stored(key)) is None:
            limits = json.dumps(context.limits)
            if context.mode == "live":
                await context.store(key, scope.path, limits)
        calls, dollars = (
            math.inf if limit is None else self.share * limit for limit in json.loads(limits)
        )
        return Allowance(max(1, min(self.max_calls, calls)), dollars)
