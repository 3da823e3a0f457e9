"""Undo what survey tools do to a table: extra header rows, previews, spread-out multi-selects.

SurveyMonkey puts questions on the first row and their options or items on the second. Qualtrics
puts names on the first, questions on the second and, in CSV, its own ids on a third. Both become
one header, in which the parts of a question are worded `question - part`. Qualtrics' legacy
layout has `V1`, `V2` and so on for its own columns' names. Typeform and Google Forms have one
header row, in which a name may come twice.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from townhall.core.text import name_key
from townhall.people.formats import Codebook, SheetRow
from townhall.people.values import JOINER

_IDS = ("respondentid", "responseid")
_BOOKKEEPING = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|collectorid"
    r"|recipient\w+|external(data)?reference|location(lat|long)itude|distributionchannel"
    r"|userlanguage|emailaddress|(first|last)name|customdata\d*|responseset|qrecaptchascore"
    r"|locationaccuracy|responsetype|(start|stage|submit)dateutc|networkid|tags|ending|token"
)
"""The headers of columns that a survey tool adds, such as `startdate` or `ipaddress`."""
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_WHOLE_ANSWER = ("response", "open-ended response")
_TRIAL_BITS = 1 | 2 | 8
"""A Qualtrics status is a sum of 1 for a preview, 2 for a test, 8 for spam and some others."""
_TRIAL_WORDS = re.compile(
    r"\b(preview|test|teste|prueba|spam|aperçu|vista previa|anteprima|podgląd|voorbeeld|спам|тест"
    r"|no deseado|indésirable|pré-visualização)\b|vorschau|umfragetest"
    r"|スパム|プレビュー|テスト|垃圾|预览|預覽|测试|測試|스팸|미리 ?보기|테스트",
    re.IGNORECASE,
)
"""Words that mark a response as a preview, a test or spam, in several languages."""
_QUALTRICS_OWN = {"ipaddress", "recordeddate", "durationinseconds", "distributionchannel"}
_TIMESTAMPS = {
    *("timestamp", "zeitstempel", "horodateur", "marcatemporal", "carimbodedatahora"),
    *(
        "informazionicronologiche",
        "tijdstempel",
        "sygnaturaczasowa",
        "отметкавремени",
        "タイムスタンプ",
    ),
}
"""The first column of Google Forms."""
_SEVERAL = re.compile(r"all that apply|(select|check|tick|choose) (all|up to)", re.IGNORECASE)
_TICKED, _UNTICKED = {"1", "checked", "selected"}, {"", "0", "unchecked", "not selected"}
_CHOICES = re.compile(r",(?=\S)(?!\d{3}\b)")
"""Qualtrics puts no space after the comma between choices."""

Tool = Literal["qualtrics", "surveymonkey", "typeform", "google forms", ""]


class Header(NamedTuple):
    """A table's column names, their wording and labels, and the survey tool that wrote them."""

    names: list[str]
    codebook: Codebook
    tool: Tool = ""
    imports: Sequence[str] = ()
    """Qualtrics' third row."""


class ExportColumn(NamedTuple):
    """One column's name, question, value labels and cells."""

    name: str
    text: str
    labels: list[str]
    cells: Sequence[str]

    @property
    def wording(self) -> str:
        """The column's question, or its name if the file has no separate wording."""
        return self.text or self.name


def id_position(names: Sequence[str]) -> int | None:
    """Return the position of a survey tool's column of response ids, if there is one."""
    return next((index for index, name in enumerate(names) if _bare_name(name) in _IDS), None)


def is_bookkeeping(name: str) -> bool:
    """Tell whether a column is one that a survey tool adds, such as the IP address."""
    return bool(_BOOKKEEPING.fullmatch(_bare_name(name)))


def asks_for_several(question: str) -> bool:
    """Tell whether a question's wording invites more than one answer."""
    return bool(_SEVERAL.search(question))


def header_position(rows: Sequence[SheetRow]) -> int | None:
    """Find where an export's header starts, if these rows are the top of one."""
    for position, row in enumerate(rows):
        if id_position(row.cells) is not None:
            is_legacy = position > 0 and _has_legacy_names(rows[position - 1].cells)
            return position - 1 if is_legacy else position
        if position and _is_imports(row):
            return max(position - 2, 0)
        if position and _is_options(row):
            return position - 1
    return None


def read_header(
    rows: Sequence[SheetRow], codebook: Codebook | None
) -> tuple[Header, Sequence[SheetRow]]:
    """Return the header, which may take up to three rows, and the rows below it."""
    names = rows[0].cells[: max(index for index, name in enumerate(rows[0].cells) if name) + 1]
    if len(rows) < 2:
        return Header(names, codebook or Codebook({}, {})), rows[1:]
    if codebook:
        return _labelled_header(names, codebook, rows[1]), rows[1:]
    second, id_column = rows[1].cells, id_position(names)
    if _has_legacy_names(names) and id_position(second) is not None:
        header = _legacy_header(names, Codebook(dict(enumerate(second[: len(names)])), {}))
        return header, [row for row in rows[2:4] if not _is_imports(row)] + list(rows[4:])
    under_id = "".join(second[id_column : id_column + 1]) if id_column is not None else None
    imports = next((number for number, row in enumerate(rows[:3]) if _is_imports(row)), 0)
    if imports or _bare_name(under_id or "") in _IDS:
        pairs = enumerate(zip(names, second if imports != 1 else (), strict=False))
        texts = {
            index: text.replace(" - Selected Choice", "")
            for index, (name, text) in pairs
            if text != name
        }
        third = rows[imports].cells if imports else ()
        return Header(names, Codebook(texts, {}), "qualtrics", third), rows[(imports or 1) + 1 :]
    if _is_options(rows[1]) or (under_id == "" and (any(second[len(names) :]) or "" in names[1:])):
        return Header(
            list(_join_header_rows(names, second)), Codebook({}, {}), "surveymonkey"
        ), rows[2:]
    return Header(names, Codebook({}, {}), _recognise_tool(names, rows[1])), rows[1:]


def _recognise_tool(names: Sequence[str], first: SheetRow) -> Tool:
    """Recognise an export that has only one header row."""
    keys = list(map(_bare_name, names))
    if "responseid" in keys:
        has_own_id = any(
            cell.startswith("R_") for cell in first.cells[keys.index("responseid") :][:1]
        )
        if has_own_id or len(_QUALTRICS_OWN.intersection(keys)) > 1:
            return "qualtrics"
    if "networkid" in keys and "submitdateutc" in keys:
        return "typeform"
    return "google forms" if keys[0] in _TIMESTAMPS else ""


def _labelled_header(names: list[str], codebook: Codebook, first: SheetRow) -> Header:
    """Read the header of a file that labels its own columns.

    Qualtrics' SPSS file words each option of a multi-select `question option`.
    """
    if _has_legacy_names(names) and id_position(list(codebook.texts.values())) is not None:
        return _legacy_header(names, codebook)
    if (tool := _recognise_tool(names, first)) != "qualtrics":
        return Header(names, codebook, tool)
    texts, labels = {}, {}
    for index, text in codebook.texts.items():
        stem, marker, option = text.partition(" - Selected Choice")
        ticked = [label for label in codebook.labels.get(index, ()) if label not in ("0", "-99")]
        if not marker and len(ticked) == 1 and text.endswith(f" {ticked[0]}"):
            stem, option = text.removesuffix(ticked[0]).rstrip(" -"), ticked[0]
        texts[index] = " - ".join(filter(None, [stem, option.lstrip(" -")]))
    for index, all_labels in codebook.labels.items():
        labels[index] = [label for label in all_labels if label != "-99"]
    return Header(names, Codebook(texts, labels), tool)


def _has_legacy_names(names: Sequence[str]) -> bool:
    return [name.upper() for name in names[:2]] == ["V1", "V2"]


def _legacy_header(codes: Sequence[str], codebook: Codebook) -> Header:
    """Read Qualtrics' legacy header, in which a part of a question is worded `question-part`."""
    names, texts = list(codes), {}
    for index, text in codebook.texts.items():
        is_own = is_bookkeeping(text) or _bare_name(text) in (*_IDS, "name")
        if is_own and re.fullmatch(r"V\d+", codes[index], re.IGNORECASE):
            names[index] = "RecipientName" if _bare_name(text) == "name" else text
        elif text and text != codes[index]:
            texts[index] = text
    for _, group in itertools.groupby(list(texts), lambda index: codes[index].split("_")[0]):
        parts = list(group)
        stem = _common_stem([texts[index] for index in parts], "-")
        for index in parts if len(parts) > 1 and stem and not stem.endswith(" ") else ():
            part = re.sub(r"-TEXT$", " - Text", texts[index][len(stem) + 1 :])
            texts[index] = f"{stem} - {part}"
    return Header(names, Codebook(texts, codebook.labels), "qualtrics")


def find_test_rows(header: Header, rows: Sequence[SheetRow]) -> set[int]:
    """Return the numbers of the rows that Qualtrics marks as not being real responses."""
    if header.tool != "qualtrics":
        return set()
    keys = list(map(_bare_name, header.names))
    positions = [keys.index(key) for key in ("status", "distributionchannel") if key in keys]
    return {
        row.number for row in rows if any(_is_trial(row.cells[position]) for position in positions)
    }


def _is_trial(status: str) -> bool:
    if code := re.fullmatch(r"(\d{1,4})([.,]0+)?", status):
        return bool(int(code[1]) & _TRIAL_BITS)
    return bool(_TRIAL_WORDS.search(status))


def tidy_columns(header: Header, rows: Sequence[SheetRow]) -> list[ExportColumn]:
    """Return the columns, with missing values blank and each multi-select as one column."""
    texts, labels = header.codebook
    markers = {"-", "–", "—", "-99"} if header.tool == "qualtrics" else {"-", "–", "—"}
    columns = []
    for index, cells in enumerate(zip(*(row.cells for row in rows), strict=True)):
        column = ExportColumn(
            header.names[index], texts.get(index, ""), labels.get(index, []), cells
        )
        if not markers.isdisjoint(cells) and "+" not in cells:  # Beside a plus, it is a minus.
            column = column._replace(cells=["" if cell in markers else cell for cell in cells])
        if header.tool == "qualtrics" and _may_list(column, header.imports[index : index + 1]):
            column = _split_choices(column)
        columns.append(column)
    if header.tool == "typeform" and columns[0].name == "#":
        columns[0] = columns[0]._replace(name="Response ID", text="#")
    if header.tool in ("typeform", "google forms"):
        columns = _without_repeats(columns)
    has_ticks = header.tool in ("qualtrics", "surveymonkey")
    questions = itertools.groupby(columns, lambda column: column.wording.partition(" - ")[:2])
    return [column for _, parts in questions for column in _merge_options(list(parts), has_ticks)]


def _without_repeats(columns: Sequence[ExportColumn]) -> list[ExportColumn]:
    """Give each of a form's columns a name of its own.

    A question that is put on several branches of the form becomes one column. `Other` is named
    after the question before it. Any other name is numbered from its second time on.
    """
    kept: dict[str, ExportColumn] = {}
    times = Counter(name_key(column.name) for column in columns)
    seen = Counter[str]()
    for index, column in enumerate(columns):
        key = name_key(column.name)
        if index and key == "other" and times[key] > 1:
            column = column._replace(name=f"{columns[index - 1].name} - Other")
            key = name_key(column.name)
        seen[key] += 1
        if earlier := kept.get(key):
            pairs = list(zip(earlier.cells, column.cells, strict=True))
            is_option = column.name in (*earlier.cells, *column.cells)
            if not is_option and not any(map(all, pairs)):
                kept[key] = earlier._replace(cells=[first or second for first, second in pairs])
                continue
            column = column._replace(name=column.name and f"{column.name} ({seen[key]})")
            key = f"{key}\n{seen[key]}"
        kept[key] = column
    return list(kept.values())


def _bare_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _is_imports(row: SheetRow) -> bool:
    return any(map(_IMPORT_ID.match, row.cells))


def _is_options(row: SheetRow) -> bool:
    return not row.cells[0] and sum(cell.lower() in _WHOLE_ANSWER for cell in row.cells) > 1


def _join_header_rows(questions: Sequence[str], parts: Sequence[str]) -> Iterator[str]:
    question = ""
    for above, part in itertools.zip_longest(questions, parts, fillvalue=""):
        above = re.sub(r"^Unnamed: \d+$", "", above)  # How pandas saves a blank name.
        question = above or question
        yield above if part.lower() in ("", *_WHOLE_ANSWER) else f"{question} - {part}"


def _may_list(column: ExportColumn, imported: Sequence[str]) -> bool:
    typed = "_TEXT" in "".join([column.name, *imported]).upper()
    closed = any("QID" in name for name in imported) or _SEVERAL.search(column.wording)
    return bool(closed) and not typed


def _split_choices(column: ExportColumn) -> ExportColumn:
    chosen = [_CHOICES.split(cell) for cell in column.cells]
    if all(len(options) == 1 for options in chosen):
        return column
    # The longest answers show the most of the options' order.
    options = (option for answer in sorted(chosen, key=len, reverse=True) for option in answer)
    labels = list(filter(None, dict.fromkeys(options)))
    return column._replace(labels=labels, cells=list(map(JOINER.join, chosen)))


def _common_stem(wordings: Sequence[str], dash: str) -> str:
    """Return the question that several wordings like `question - part` start with."""
    pieces = zip(*(wording.split(dash)[:-1] for wording in wordings), strict=False)
    return dash.join(
        same[0] for same in itertools.takewhile(lambda column: len(set(column)) == 1, pieces)
    )


def _merge_options(parts: list[ExportColumn], exported: bool) -> list[ExportColumn]:
    """Join one question's columns if each is an option. What was typed under Other stays apart."""
    if " - " not in parts[0].wording:
        return parts
    stem = _common_stem([part.wording for part in parts], " - ")
    several = bool(_SEVERAL.search(stem))
    ticks: dict[str, list[bool]] = {}
    typed = []
    for part in parts:
        option = part.wording[len(stem) + 3 :]
        marks = {cell.lower() for cell in part.cells} - _UNTICKED
        marks -= {"no", "false"} - {option.lower()} if several else set()
        ticked = [cell.lower() in marks for cell in part.cells]
        is_other = re.match(r"other\b", option, re.IGNORECASE)
        # An export in numbers has each option's code in place of its words.
        is_coded = several and len(marks) == 1 and (not is_other or min(marks).isdigit())
        if re.search(r"^text$| - text$", option, re.IGNORECASE):
            typed.append(part)
        elif option not in ticks and (
            is_coded or marks <= {option.lower()} or (exported and marks <= _TICKED)
        ):
            ticks[option] = ticked
        elif is_other or (several and part is parts[-1] and len(ticks) > 1):
            ticks.setdefault(option, ticked)
            typed.append(part)
        else:
            return parts  # A grid or a ranking.
    if len(parts) - len(typed) < (1 if several else 2):
        return parts
    rows = zip(*ticks.values(), strict=True)
    cells = [JOINER.join(itertools.compress(ticks, row)) for row in rows]
    name = re.sub(r"[_.]?\d+$|[a-z]$", "", parts[0].name) if parts[0].text else stem
    return [ExportColumn(name, stem if parts[0].text else "", list(ticks), cells), *typed]
