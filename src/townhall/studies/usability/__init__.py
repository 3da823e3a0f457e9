"""People try tasks on a website, a chat bot or a command line."""

from townhall.studies.usability.study import Usability

__all__ = ["Usability"]
