"""The built-in reasoning strategies. To add one, write its file and list it here."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)

from townhall.agents.strategies.build import Build
from townhall.agents.strategies.chain import ChainOfThought, Direct
from townhall.agents.strategies.consistency import SelfConsistency
from townhall.agents.strategies.critique import Critique
from townhall.agents.strategies.goals import Goals
from townhall.agents.strategies.plan import PlanAndExecute
from townhall.agents.strategies.react import ReAct
from townhall.agents.strategies.reflexion import Reflexion
from townhall.agents.strategies.tree import TreeOfThoughts
from townhall.agents.strategies.turn import Strategy
from townhall.core.data import mistake, wrap_item
from townhall.core.text import name_key, suggest_spelling

STRATEGIES: dict[str, type[Strategy]] = {
    kind.model_fields["use"].default: kind
    for kind in (
        Direct,
        ChainOfThought,
        SelfConsistency,
        PlanAndExecute,
        TreeOfThoughts,
        ReAct,
        Reflexion,
        Critique,
        Goals,
        Build,
    )
}


def _parse_strategy(setting: Any, info: ValidationInfo) -> Strategy:
    if isinstance(setting, Strategy):
        return setting
    pairs = setting.items() if isinstance(setting, Mapping) else [("use", setting)]
    settings = {name_key(str(key)): value for key, value in pairs}
    if "use" not in settings:
        raise mistake("name the strategy, like {use: reflexion, attempts: 3}.")
    if (name := name_key(str(settings["use"]))) not in STRATEGIES:
        raise mistake(f"{settings['use']!r} is no strategy. {suggest_spelling(name, STRATEGIES)}")
    return STRATEGIES[name].model_validate(settings | {"use": name}, context=info.context)


def _dump_strategy(strategy: Strategy, info: SerializationInfo) -> dict[str, Any]:
    settings = strategy.model_dump(mode=info.mode, context=info.context, exclude_defaults=True)
    return {"use": strategy.use, **settings}


Strategies = Annotated[
    tuple[
        Annotated[Strategy, PlainValidator(_parse_strategy), PlainSerializer(_dump_strategy)], ...
    ],
    BeforeValidator(wrap_item),
    Field(max_length=4),
]
"""The type of a `strategy` setting. Each strategy gets its replies from those after it."""
