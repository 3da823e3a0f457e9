"""Agents put on tasks. `members.py` is what users write, and `building.py` brings it to life."""

from townhall.studies.team.members import Assistant, Function, UserProxy, load_agent
from townhall.studies.team.study import Team
from townhall.studies.team.toolset import tool

__all__ = ["Assistant", "Function", "Team", "UserProxy", "load_agent", "tool"]
