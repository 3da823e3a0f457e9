"""Teams: agents work on tasks, alone or together, with tools."""

from pathlib import Path

from townhall.engine.kinds import Kind, register
from townhall.studies.team.clock import TeamClock
from townhall.studies.team.report import TeamReport
from townhall.studies.team.study import Team
from townhall.teams.loading import load_agent
from townhall.teams.members import Assistant, Function, UserProxy
from townhall.tools.function_spec import tool

__all__ = ["Assistant", "Function", "Team", "UserProxy", "load_agent", "tool"]

register(
    Kind(
        "team",
        study=Team,
        report=TeamReport,
        clock=TeamClock(),
        templates=Path(__file__).with_name("templates"),
    )
)
