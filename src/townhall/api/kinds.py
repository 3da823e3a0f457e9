"""Register Townhall's own kinds: each kind of study, and the runs that no study file describes."""

import townhall.studies  # noqa: F401  # Each of its packages registers itself.
from townhall.engine.kinds import Kind, register
from townhall.learning.report import LearningReport
from townhall.studies.discussion.report import ConversationReport

CONVERSATION = register(Kind("conversation", report=ConversationReport))
"""A chat, an interview, or a scene that is played inside `convene`."""
LEARNING = register(Kind("learning", report=LearningReport))
"""A run of `learn`, which trains a model and measures it."""
PEOPLE = register(Kind("people", report=ConversationReport))
"""A run of `draw` in which a model writes people's backstories."""
