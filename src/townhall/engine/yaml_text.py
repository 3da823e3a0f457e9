"""Read YAML with every value as text, so that `Yes`, `No` and `007` stay as typed.

Validation turns text into numbers and truth values wherever those are expected.
"""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from townhall.core.data import Place
from townhall.core.errors import InputError
from townhall.core.files import read_text
from townhall.core.text import name_key
from townhall.engine.source_map import SourceMap

MEGABYTES = 2
MOST_VALUES, MOST_CHARACTERS = 200_000, 10_000_000
"""The limits on a file, counted as if its aliases were written out."""
DEEPEST = 20
_TOO_MANY = f"this exceeds the limit of {MOST_VALUES:,} values"
_QUOTE_IT = "Put text in double quotes if it holds a colon, a comma, a bracket or a #."


def read_yaml(path: Path) -> tuple[Any, SourceMap]:
    """Return a YAML file's data, and the line of each setting. Raise `InputError` if it is bad."""
    # A no-break space, as pasted from a web page, looks like indentation but is not.
    text = read_text(path, MEGABYTES).replace("\N{NO-BREAK SPACE}", " ")
    reader = _Reader(text, SourceMap(str(path)))
    yaml = YAML(typ="base", pure=True)
    yaml.Composer, yaml.max_depth = _CountingComposer, DEEPEST
    try:
        root = yaml.compose(text)
    except MarkedYAMLError as error:
        raise reader.unparsable(error) from None
    except (YAMLError, AssertionError) as error:
        raise InputError(f"{path} is not YAML: {str(error).splitlines()[0]}.") from None
    if root is None:
        return None, reader.places
    reader.measure(root)
    return reader.value(root, ()), reader.places


class _CountingComposer(Composer):
    """Stops parsing as soon as there are too many values, since parsing is slow."""

    values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += index is not None  # A setting's name has none.
        if self.values > MOST_VALUES:
            raise MarkedYAMLError(None, None, _TOO_MANY, self.parser.peek_event().start_mark)
        return super().compose_node(parent, index)


class _Reader:
    """Turns YAML's nodes into plain data, notes their lines, and catches common slips."""

    def __init__(self, text: str, places: SourceMap) -> None:
        self._text = text
        self._lines = text.split("\n")
        self._sizes: dict[int, tuple[int, int]] = {}
        self.places = places

    def measure(self, node: Node, depth: int = 0) -> tuple[int, int]:
        """Count the values and characters under a node without writing its aliases out."""
        if depth > DEEPEST:
            raise self._too_large(node)
        if isinstance(node, ScalarNode):
            return 1, len(node.value)
        if id(node) not in self._sizes:
            values, characters = 1, 0
            for item in node.value:
                key, item = item if isinstance(node, MappingNode) else (None, item)
                below = self.measure(item, depth + 1)
                values += below[0]
                characters += below[1] + (len(key.value) if key else 0)
            if values > MOST_VALUES or characters > MOST_CHARACTERS:
                raise self._too_large(node)
            self._sizes[id(node)] = values, characters
        return self._sizes[id(node)]

    def _too_large(self, node: Node) -> InputError:
        limits = (
            f"the limit of {MOST_VALUES:,} values, {MOST_CHARACTERS:,} characters or {DEEPEST} "
            "levels"
        )
        return self._error(node, f"with its aliases written out, this exceeds {limits}. Use fewer.")

    def value(self, node: Node, place: Place) -> Any:
        """Return the data under a node, which is at `place` in the file."""
        if len(place) > DEEPEST:
            raise self._too_large(node)
        self.places.note(place, node.start_mark.line + 1)
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        if isinstance(node, SequenceNode):
            return [self.value(item, (*place, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, ScalarNode)
        if node.style:  # JSON writes an emoji as two escapes, which YAML leaves apart.
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        after = self._text[node.end_mark.index : node.end_mark.index + 6]
        if re.match(r" +#\d", after):
            raise self._error(node, f"everything from the # on is taken as a comment. {_QUOTE_IT}")
        if node.value.startswith("“") and "”" not in node.value and after.startswith(","):
            raise self._error(node, 'curly quotes do not hold text together. Use straight ones: "')
        if re.match(r"\d,\d", node.value[-1:] + after) and (
            re.match(r",0\d", after) or self._is_spaced(node)
        ):
            raise self._error(node, f"the comma after {node.value!r} ends it. {_QUOTE_IT}")
        is_item = bool(place) and isinstance(place[-1], int)
        blanks = ("",) if is_item else ("", "~", "null")
        return None if node.value in blanks else node.value

    def _is_spaced(self, node: Node) -> bool:
        """Tell `[$1,500, $2,500]`, whose other commas have spaces, from `[1,2,3]`."""
        line, column = self._lines[node.start_mark.line], node.start_mark.column
        before, after = line[max(0, column - 500) : column], line[column : column + 500]
        return ", " in before.rpartition("[")[2] + after.partition("]")[0]

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        explicit: dict[str, Any] = {}
        seen = set()
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, f"a setting's name must be plain text. {_QUOTE_IT}")
            if key.value == "<<" and isinstance(item, MappingNode):
                merged |= self.value(item, (*place, "<<"))
                continue
            if name_key(key.value) in seen:
                raise self._error(
                    key, f"{key.value!r} is given twice. Keep one, or start a new item with a dash."
                )
            seen.add(name_key(key.value))
            self.places.note((*place, key.value), key.start_mark.line + 1)
            explicit[key.value] = self.value(item, (*place, key.value))
        return merged | explicit

    def _error(self, node: Node, message: str) -> InputError:
        return InputError(f"{self.places.file}, line {node.start_mark.line + 1}: {message}")

    def unparsable(self, error: MarkedYAMLError) -> InputError:
        """Return the parser's error in plain words, with its line and a remedy."""
        unclosed = re.search("flow|quoted|simple key", error.context or "")
        mark = (unclosed and error.context_mark) or error.problem_mark or error.context_mark
        line = self._lines[min(mark.line, len(self._lines) - 1)]
        problem, remedy = error.problem, f"Check the indentation. {_QUOTE_IT}"
        if problem == _TOO_MANY:
            remedy = "Put people or tasks in a table of their own."
        elif "\t" in line:
            problem, remedy = "there is a tab", "YAML takes spaces only."
        elif line.startswith("```"):
            problem, remedy = "there is a Markdown code fence", "Delete the lines of backticks."
        elif "depth" in str(problem):
            problem, remedy = f"the nesting exceeds the limit of {DEEPEST} levels", "Flatten it."
        elif "escape" in str(problem):
            problem, remedy = "there is a backslash in double quotes", "Write / in its place."
        elif "mapping values" in str(problem):
            problem = "there is a colon where none is expected"
        elif str(problem).startswith("expected <block end>"):
            problem = "this does not fit under the lines above"
        elif "simple key" in (error.context or ""):
            remedy = "A setting is its name, a colon and a space, then its value."
        elif unclosed:
            remedy = f"Close every bracket and quote that opens here. {_QUOTE_IT}"
        return InputError(f"{self.places.file}, line {mark.line + 1}: {problem}. {remedy}")
