"""The members of a team as users write them, and the agents that are built from them.

`member.py` has the base class, and names no subclass. `members.py` and `group.py` register the
kinds of member with it, and `directed.py` registers how to build one. They are imported here, so
that this has happened before any member is read.
"""

from townhall.teams import directed, group, members

__all__ = ["directed", "group", "members"]
