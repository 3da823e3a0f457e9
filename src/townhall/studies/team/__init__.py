"""Agents put on tasks. Users write settings, and `building.py` brings them to life."""

from townhall.studies.team.kinds import Assistant, Function, UserProxy
from townhall.studies.team.loading import load_agent
from townhall.studies.team.study import Team
from townhall.tools.own import tool

__all__ = ["Assistant", "Function", "Team", "UserProxy", "load_agent", "tool"]
