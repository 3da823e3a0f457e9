"""Read the entries of `tools`. To ship a new tool, write its `Kit` and list it here."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, SerializeAsAny, ValidationInfo

from townhall.core.data import mistake, wrap_item
from townhall.core.references import is_reference
from townhall.core.text import name_key, suggest_spelling
from townhall.teams.helpers import Helpers
from townhall.tools.chemistry.compounds import Chemistry
from townhall.tools.chemistry.lookups import Literature, PubChem
from townhall.tools.chemistry.protocols import Protocols
from townhall.tools.coding import CodeRunner, Coding, FileTools
from townhall.tools.experts.calculator import Calculator, Dates, Units
from townhall.tools.experts.hub import Experts
from townhall.tools.experts.tables import Tables
from townhall.tools.function_spec import FunctionSpec
from townhall.tools.mcp import McpSpec
from townhall.tools.openapi import OpenApiSpec
from townhall.tools.outside.cloning import Cloning
from townhall.tools.outside.pages import Pages
from townhall.tools.outside.search import Search
from townhall.tools.outside.sending import Images, Webhook
from townhall.tools.spec import Kit, ToolSpec

KITS: dict[str, type[Kit]] = {
    "python": CodeRunner,
    "shell": CodeRunner,
    "files": FileTools,
    "code": Coding,
    "helpers": Helpers,
    "web": Pages,
    "search": Search,
    "clone": Cloning,
    "image": Images,
    "webhook": Webhook,
    "calculator": Calculator,
    "dates": Dates,
    "units": Units,
    "sql": Tables,
    "experts": Experts,
    "chemistry": Chemistry,
    "pubchem": PubChem,
    "literature": Literature,
    "protocol": Protocols,
}
TOOL_SPECS_BY_KEY: dict[str, type[ToolSpec]] = {
    "function": FunctionSpec,
    "mcp": McpSpec,
    "openapi": OpenApiSpec,
}


def _parse_tool(entry: Any, info: ValidationInfo) -> ToolSpec:
    """Return the settings class for one entry of `tools`."""
    if isinstance(entry, ToolSpec):
        return entry
    if callable(entry) or is_reference(entry):
        entry = {"function": entry}
    pairs = entry.items() if isinstance(entry, Mapping) else [("use", entry)]
    settings = {name_key(str(key)): value for key, value in pairs if value is not None}
    if len(marks := settings.keys() & {"use", *TOOL_SPECS_BY_KEY}) != 1:
        raise mistake("a tool has exactly one of `use`, `function`, `mcp` and `openapi`.")
    if (mark := marks.pop()) != "use":
        return TOOL_SPECS_BY_KEY[mark].model_validate(settings, context=info.context)
    if (name := name_key(str(settings["use"]))) not in KITS:
        hint = f"{suggest_spelling(name, KITS)} Your own is written like tools.py:search."
        raise mistake(f"there is no tool {settings['use']!r}. {hint}")
    if "timeout" in settings and KITS[name] is CodeRunner:
        raise mistake("the sandbox's time limit is `sandbox: {seconds: N}`.", "timeout")
    return KITS[name].model_validate(settings, context=info.context)


Tools = Annotated[
    tuple[Annotated[SerializeAsAny[ToolSpec], PlainValidator(_parse_tool)], ...],
    BeforeValidator(wrap_item),
]
