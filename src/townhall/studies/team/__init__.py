"""Agents put on tasks. Users write settings, and `building.py` brings them to life."""

from townhall.studies.team.study import Team
from townhall.teams.loading import load_agent
from townhall.teams.members import Assistant, Function, UserProxy
from townhall.tools.own import tool

__all__ = ["Assistant", "Function", "Team", "UserProxy", "load_agent", "tool"]
