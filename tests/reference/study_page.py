"""Generate docs/reference/study-file.md from the study file's schema."""

import json

from tests.reference.markdown import anchor, escape, page, table
from townhall.api.study_schema import study_schema

INTRODUCTION = """# Study file reference

These are all the settings of a [study file](../studies.md). In [Python](python.md) they are the
keywords of the same names. A setting with no default is optional unless it says *required*.
A *short form* is text or a list that stands for fuller settings, as the manual's examples show."""
FAMILIES = {
    "Member": (
        "Members of a team",
        "An entry of `agents` is a name, a [saved agent](../teams.md) given by `use`, or the "
        "settings of one of these",
    ),
    "ToolSpec": (
        "Tools",
        "An entry of `tools` is a tool's name, that name as `use` beside its settings, a Python "
        "function or a server",
    ),
    "Strategy": ("Strategies", "A strategy is a name, or that name as `use` beside its settings"),
}
"""The heading and the introduction for each definition that is a choice among other ones."""
ANY_LIST = {"type": "array"}
TEXT = {"type": ["string", "number", "boolean"]}
TYPE_NAMES = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "`true` or `false`",
    "array": "list",
    "object": "mapping",
}
BOUND_NAMES = {
    "minimum": "from",
    "exclusiveMinimum": "above",
    "maximum": "up to",
    "exclusiveMaximum": "below",
}


def study_page():
    schema = study_schema()
    definitions, headings = schema["definitions"], section_headings(schema)
    groups = {"Kinds of study": ("A file's `kind` is one of these", alternatives(schema))}
    for family, (heading, introduction) in FAMILIES.items():
        groups[heading] = introduction, alternatives(definitions[family])
    grouped = {name for _, names in groups.values() for name in names} | FAMILIES.keys()
    parts = sorted(definitions.keys() - grouped, key=headings.get)
    groups["Parts of a study"] = "The settings above refer to these", parts

    blocks = [INTRODUCTION, " · ".join(f"[{heading}]({anchor(heading)})" for heading in groups)]
    written = set()
    for heading, (introduction, names) in groups.items():
        links = ", ".join(link(headings[name]) for name in names)
        blocks += [f"## {heading}", f"{introduction}: {links}."]
        for name in names:
            if name not in written:  # A team is both a kind of study and a member.
                blocks += definition_section(definitions[name], headings[name], headings)
                written.add(name)
    return page(blocks)


def section_headings(schema):
    """Return the heading of each definition: what selects it, or else its class's name."""
    definitions = schema["definitions"]
    headings = {name: name.rpartition(".")[2] for name in definitions}
    headings |= {family: heading for family, (heading, _) in FAMILIES.items()}
    selectors = {}
    for choice in (schema, *definitions["ToolSpec"]["anyOf"], *definitions["Strategy"]["anyOf"]):
        for case in choice.get("allOf", ()):
            ((key, condition),) = case["if"]["properties"].items()
            selectors.setdefault(target(case["then"]), (key, []))[1].append(condition["const"])
    for name, (key, words) in selectors.items():
        headings[name] = f"{key}: {' or '.join(words)}"
    return headings


def target(reference):
    return reference["$ref"].rpartition("/")[2]


def alternatives(schema):
    """Return the names of the definitions among which a schema chooses."""
    names = []
    for choice in schema.get("anyOf", [schema]):
        names += [target(choice)] if "$ref" in choice else []
        names += [target(case["then"]) for case in choice.get("allOf", ())]
    return list(dict.fromkeys(names))


def link(heading):
    return f"[{heading}]({anchor(heading)})"


def definition_section(definition, heading, headings):
    settings = definition.get("anyOf", [definition])[0]
    rows = []
    for name, setting in settings["properties"].items():
        if heading.startswith(f"{name}: "):
            continue
        if name in settings["required"]:
            default = "*required*"
        else:
            default = literal(setting["default"]) if "default" in setting else ""
        meaning = escape(setting.get("description", ""))
        rows.append((f"`{name}`", describe_value(setting, headings), default, meaning))
    yield f"### {heading}"
    yield escape(definition.get("description", ""))
    yield table(("Setting", "Takes", "Default", "Meaning"), rows)


def literal(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def describe_value(schema, headings):
    """Say in a few words what a setting takes."""
    if "anyOf" in schema:
        choices = [choice for choice in schema["anyOf"] if choice != {"type": "null"}]
        if ANY_LIST in choices:  # A validator expands text or a list, which the schema leaves open.
            choices.remove(ANY_LIST)
            if TEXT in choices[1:]:
                choices.remove(TEXT)
                return describe_choices(choices, headings) + "; or a short form"
        return describe_choices(choices, headings)
    if "$ref" in schema:
        return link(headings[target(schema)])
    if "enum" in schema:
        return ", ".join(map(literal, schema["enum"]))
    if "items" in schema:
        return f"list of {describe_item(schema['items'], headings)}"
    if schema.get("additionalProperties"):
        return f"mapping to {describe_item(schema['additionalProperties'], headings)}"
    if "type" not in schema:
        return "anything"
    if isinstance(schema["type"], list):
        names = ["string"] if "string" in schema["type"] else schema["type"]
        return " or ".join(TYPE_NAMES[name] for name in names)
    bounds = [f"{words} {schema[key]:,}" for key, words in BOUND_NAMES.items() if key in schema]
    return " ".join([TYPE_NAMES[schema["type"]], *bounds])


def describe_item(schema, headings):
    words = describe_value(schema, headings)
    return f"({words})" if "; " in words else words


def describe_choices(choices, headings):
    """Where a list's item may also stand alone, say so once."""
    phrases, covered = [], []
    for choice in choices:
        if choice in covered:
            continue
        items = choice["items"].get("anyOf", [choice["items"]]) if "items" in choice else []
        if items and all(item in choices for item in items):
            phrases.append(f"one or more of {describe_item(choice['items'], headings)}")
            covered += items
        else:
            phrases.append(describe_value(choice, headings))
    return "; or ".join(dict.fromkeys(phrases))
