"""Where a model's code runs: with no network, and nothing of the user's but the workspace."""

from townhall.tools.sandbox.choosing import Sandbox, code_in

__all__ = ["Sandbox", "code_in"]
