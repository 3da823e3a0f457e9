"""Generate docs/reference/command.md from the commands' own options and help."""

import inspect

from tests.reference.markdown import anchor, escape, page, table
from tests.released.surface import all_commands
from townhall.cli.options import RUN_FLAGS

INTRODUCTION = """# Command reference

`townhall COMMAND --help` prints the same text. [Runs](../runs.md) explains folders, limits and
the exit status."""
SHARED = "Options of a run"


def command_page():
    (_, root), *commands = all_commands()
    commands_by_name = dict(commands)
    shared = [
        parameter_row(parameter)
        for parameter in commands_by_name["townhall run"].params
        if parameter.name in RUN_FLAGS
    ]
    contents = [
        (f"[`{name}`]({anchor(name)})", escape(paragraphs(command)[0]))
        for name, command in commands
    ]
    blocks = [INTRODUCTION, table(("Command", "Purpose"), contents)]
    blocks.append(table(("Option", "Meaning"), [parameter_row(option) for option in root.params]))
    blocks += [f"## {SHARED}", table(("Option", "Meaning"), shared)]
    for name, command in commands:
        blocks += command_section(name, command, shared)
    return page(blocks)


def command_section(name, command, shared):
    rows = [parameter_row(parameter) for parameter in command.params]
    arguments = [
        spell_argument(parameter) for parameter in command.params if is_argument(parameter)
    ]
    yield f"## {name}"
    if not hasattr(command, "commands"):
        options = ["[OPTIONS]"] if len(arguments) < len(rows) else []
        yield f"```text\n{' '.join([name, *arguments, *options])}\n```"
    for paragraph in paragraphs(command):
        if paragraph.startswith("\b"):  # Click's mark for lines that must not be wrapped.
            yield f"```text{paragraph[1:]}\n```"
        else:
            yield escape(paragraph)
    yield table(("Argument or option", "Meaning"), [row for row in rows if row not in shared])
    if any(row in shared for row in rows):
        flags = {row[0].strip("`").split()[0] for row in rows}
        lacking = [row[0] for row in shared if row[0].strip("`").split()[0] not in flags]
        exceptions = f", except {' and '.join(lacking)}" if lacking else ""
        yield f"It also takes the [{SHARED.lower()}]({anchor(SHARED)}){exceptions}."


def paragraphs(command):
    return inspect.cleandoc(command.help).split("\n\n")


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spell_argument(parameter):
    name = parameter.metavar or parameter.name.upper()
    if parameter.nargs == -1:
        name += "..."
    return name if parameter.required else f"[{name}]"


def parameter_row(parameter):
    if is_argument(parameter):
        spelling = spell_argument(parameter)
    else:
        spelling = f"{', '.join(parameter.opts)} {parameter.metavar or ''}".strip()
    meaning = escape(parameter.help or "")
    if parameter.required and not is_argument(parameter):
        meaning += " It is required."
    if parameter.default not in (None, "") and parameter.default is not False:
        meaning += f" The default is `{parameter.default}`."
    return f"`{spelling}`", meaning
