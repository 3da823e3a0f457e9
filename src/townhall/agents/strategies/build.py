"""From a specification to a tested git repository: ask, lay out, write, test and repair."""

import ast
import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field, create_model

from townhall.agents.strategies.checks import examples_in
from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.data import Line
from townhall.core.errors import Unanswered
from townhall.core.events.teams import Used, Waiting
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, count, one_line, shortened
from townhall.tools import repository
from townhall.tools.coding import PYTEST
from townhall.tools.desk import desk_of
from townhall.tools.files import write_file
from townhall.tools.functions import from_function
from townhall.tools.oversight import OVERSEER, ask_person
from townhall.tools.sandbox.limits import Language
from townhall.tools.workspace import NOT_TEXT

_PROMPTS = load_prompts(__package__, "build")
_EXAMPLES, _README = "test_examples.py", "README.md"
_LANGUAGES = {
    ".py": "python",
    ".md": "markdown",
    ".js": "javascript",
    ".sh": "bash",
    ".txt": "text",
}
_PATH = re.compile(r"(?:\w[\w.-]*/){0,5}\w[\w.-]{0,80}", re.ASCII)
_NAMED = re.compile(r"(?<![\w/.-])(?:\w[\w-]*/)*\w[\w-]*\.py\b", re.ASCII)
_DEFINED = re.compile(r"^(?:async def|def|class) (\w+)", re.MULTILINE)
_ENCODING = re.compile(r"\A((?:#.*\n)?#.*?coding[:=] *)[-\w.]+")
"""Where a Python file states its own. Whatever it was, the file is saved in UTF-8."""
_SHOWN = 6000
"""Characters of the other files that are shown while one is written."""


class _File(BaseModel):
    path: str
    purpose: str


class Build(Strategy):
    use: str = "build"
    questions: Annotated[int, Field(ge=0, le=10)] = 2
    max_files: Annotated[int, Field(ge=1, le=100)] = 4
    repairs: Annotated[int, Field(ge=0, le=100)] = 4
    tests: Line = ""
    """The command that runs them. Without it, pytest."""
    max_tokens: Annotated[int, Field(ge=100, le=100_000)] = 700
    """Of each file."""
    language: ClassVar[Language] = "shell"

    @property
    def runs_code(self) -> bool:
        return True

    async def run(self, scope: Scope, turn: Turn) -> str:
        job = _Job(self, scope, turn)
        await job.shell("start", repository.START)
        unanswered = await job.clarify() if self.questions else []
        for it in (files := await job.lay_out())[: self.max_files]:
            await job.write(it.path, it.purpose)
        if not job.written:
            job.trace.then("Answer", _PROMPTS["nothing"], "failed")
            job.trace.record(scope, turn, self, "wrote nothing")
            return _PROMPTS["nothing"]
        await job.add_tests()
        passed, verdict = await job.repair()
        if _README not in job.workspace.names():
            await job.write(_README, _PROMPTS["readme"], tokens=300)
        title = shlex.quote(shortened(turn.question.strip().partition("\n")[0], 60))
        changes = await job.shell("finish", repository.finish(title, diff=bool(job.found)))
        parts = [_PROMPTS["passed" if passed else "failing"].format(verdict=verdict)]
        left = ", ".join(it.path for it in files if it.path not in job.written)
        parts += [_PROMPTS["unwritten"].format(paths=left)] * bool(left)
        lost = ", ".join(job.lost())
        parts += [_PROMPTS["lost"].format(names=lost)] * bool(lost)
        parts += [_PROMPTS["open"].format(questions=" ".join(unanswered))] * bool(unanswered)
        form = "committed" if changes.outcome == "ok" else "uncommitted"
        answer = "\n".join([*parts, _PROMPTS[form].format(changes=changes.result)])
        job.trace.then("Answer", answer, "chosen" if passed else "failed")
        summary = (
            f"wrote {count(len(job.written), 'file')}, and the tests {'pass' if passed else 'fail'}"
        )
        job.trace.record(scope, turn, self, summary)
        return answer


class _Job:
    def __init__(self, settings: Build, scope: Scope, turn: Turn) -> None:
        self._settings = settings
        self._scope = scope
        self._turn = turn
        self.trace = Trace()
        self.workspace = desk_of(scope).workspace
        self.found = self._names()
        """The files that were there before."""
        self.written: list[str] = []
        self._examples = self._new_name(_EXAMPLES)
        self._defined: dict[str, list[str]] = {}

    def lost(self) -> list[str]:
        """Give the user's functions and classes that a rewriting has dropped."""
        now = {path: _DEFINED.findall(self.workspace.text(path)) for path in self._defined}
        return [it for path, own in self._defined.items() for it in own if it not in now[path]]

    def _new_name(self, path: str) -> str:
        """The user's own tests are never written over."""
        return self._new_name(path.replace(".py", "_more.py")) if path in self.found else path

    def _meant(self, path: str) -> str:
        """A bare name means the one file that has it, in whatever folder."""
        path = path.removeprefix("./")
        alike = [it for it in self.found if it.endswith(f"/{path}")]
        return alike[0] if len(alike) == 1 and path not in self.found else path

    def _names(self) -> list[str]:
        return [it for it in self.workspace.names() if not it.startswith(".")]

    async def shell(self, step: str, command: str) -> Used:
        tool = self._turn.sandbox.tool("shell")
        return await self._turn.use(self._scope / step, tool, command=command)

    async def clarify(self) -> list[str]:
        """Ask a person what is unclear, and give the questions that nobody answered."""
        most, unanswered = self._settings.questions, []
        form = create_model("Unclear", questions=(list[str], Field(max_length=most)))
        try:
            unclear: Any = await self._turn.fill(
                self._scope / "unclear", _PROMPTS["unclear"].format(most=most), form, 60 * most
            )
        except Unanswered:
            return []
        for number, question in enumerate(filter(None, map(one_line, unclear.questions)), 1):
            asked = Waiting(id="", who=OVERSEER, text=_PROMPTS["ask"].format(question=question))
            answer = await ask_person(self._scope / f"question {number}", asked, "")
            self.trace.then("Question", f"{question}\n→ {answer or 'No answer.'}")
            if answer:
                self._turn = self._turn.after("", question).after(answer, _PROMPTS["noted"])
            else:
                unanswered.append(question)
        return unanswered

    async def lay_out(self) -> Sequence[_File]:
        """Files that the specification names are taken as they are, if they are new."""
        most, named = self._settings.max_files, dict.fromkeys(_NAMED.findall(self._turn.question))
        files = [_File(path=self._meant(it), purpose="") for it in named if not _is_test(it)]
        if not files or (self.found and len(files) > 1):
            form = create_model("Layout", files=(list[_File], Field(min_length=1, max_length=most)))
            cue = self._others("") + _PROMPTS["change" if self.found else "layout"].format(
                most=most
            )
            layout: Any = await self._turn.fill(self._scope / "layout", cue, form, 80 * most)
            files = [_File(path=self._meant(it.path), purpose=it.purpose) for it in layout.files]
            files = [it for it in files if _PATH.fullmatch(it.path) and not _is_test(it.path)]
        files = [*{it.path: it for it in files if it.path != _README}.values()]
        self.trace.then("Layout", "\n".join(f"{it.path} {it.purpose}".strip() for it in files))
        return files

    async def write(
        self, path: str, purpose: str, *, step: str = "", tokens: int = 0, afresh: bool = False
    ) -> None:
        old = "" if afresh else self.workspace.text(path)
        if old == NOT_TEXT:
            self.trace.then(
                f"Could not write {path}", "It is not text. Save it as UTF-8.", "failed"
            )
            return
        self._defined.setdefault(path, _DEFINED.findall(old))
        scope = self._scope / (step or f"write {path}")
        cue = self._others(path) + _PROMPTS["file"].format(path=path, text=old) * bool(old)
        cue += _PROMPTS["rewrite" if old else "write"].format(
            path=path, purpose=one_line(purpose) if not step else purpose
        )
        suffix = PurePosixPath(path).suffix
        tokens = (tokens or self._settings.max_tokens) + len(old) // 3 * (path in self.found)
        try:
            text = await self._turn.varied(step.startswith("repair") and step != "repair 1").write(
                scope, cue, _LANGUAGES.get(suffix, suffix[1:]), tokens
            )
        except Unanswered as silence:
            self.trace.then(f"Could not write {path}", str(silence), "failed")
            return
        if suffix == ".py" and not _is_test(path):
            # Copied into the module, one example that fails would hide how the others went.
            copied = re.findall(r"^\s*(assert .+)", self._turn.question, re.MULTILINE)
            text = "\n".join(it for it in text.splitlines() if it not in copied).rstrip() + "\n"
        if suffix == ".py":
            text = _ENCODING.sub(r"\1utf-8", text)
        ending = "\r\n" if re.search(rb"\r\0?\n", self.workspace.content(path)) else "\n"
        await self._save(scope, path, text.replace("\n", ending))

    async def _save(self, scope: Scope, path: str, text: str) -> None:
        await self._turn.use(scope, from_function(write_file, "workspace"), path=path, text=text)
        self.written += [path] * (path not in self.written)
        self.trace.then("Wrote", path)

    def _others(self, path: str) -> str:
        """Show the files that bear most on the work, as far as there is room, and name the rest."""
        names = [it for it in self._names() if it not in (path, self._examples)]
        names.sort(
            key=lambda it: (it not in self.written, it not in self._turn.question, _is_test(it))
        )
        shown, rest, room = [], [], _SHOWN
        for name in names:
            if (
                room > 0
                and 0 < len(text := self.workspace.text(name)) <= room
                and NOT_TEXT not in text
            ):
                shown.append(_PROMPTS["file"].format(path=name, text=text))
                room -= len(text) + 100
            else:
                rest.append(name)
        return "".join(shown) + _PROMPTS["rest"].format(
            names=shortened(", ".join(rest), 2000)
        ) * bool(rest)

    async def add_tests(self) -> None:
        """The specification's examples are the tests, for a model's own may be wrong."""
        modules = [it for it in self.written if it.endswith(".py")]
        if not modules or self._settings.tests:
            return
        if not (examples := dict(examples_in(self._turn.question))):
            path = self._new_name(f"test_{PurePosixPath(modules[0]).stem}.py")
            await self.write(path, _PROMPTS["tests"])
            return
        imports = map(_imported, modules)
        cases = (
            f"\n\ndef test_example_{number}():\n    assert {_compared(call, wanted)}\n"
            for number, (call, wanted) in enumerate(examples.items(), 1)
        )
        await self._save(self._scope / "examples", self._examples, "".join([*imports, *cases]))

    async def repair(self) -> tuple[bool, str]:
        """Tell whether the tests pass in the end, and their last line. The best version stays."""
        best: tuple[float, str, str] = -1, "", ""
        for number in range(self._settings.repairs + 1):
            ran = await self.shell(f"test {number + 1}", self._settings.tests or PYTEST)
            printed = _faults(ran.result)
            tallies = re.findall(r"^\d+ (?:passed|failed|error).*", printed, re.MULTILINE)
            verdict = (tallies or printed.splitlines() or [""])[-1].rstrip(".")
            self.trace.then("Tests", verdict, "plain" if ran.outcome == "ok" else "failed")
            if ran.outcome == "ok":
                return True, verdict
            passing = int(found[1]) if (found := re.search(r"(\d+) passed", verdict)) else 0
            best = max(best, (passing, self.workspace.snapshot, verdict), key=lambda it: it[0])
            if number == self._settings.repairs or not (path := self._suspect(printed, number)):
                break
            # A small model keeps to the design that it is shown, so every other try starts anew.
            afresh = number % 2 == 1 and path not in self.found and len(self.written) <= 2
            fault = "" if afresh else _PROMPTS["repair"].format(printed=clipped(printed, 900))
            await self.write(path, fault, step=f"repair {number + 1}", afresh=afresh)
        self.workspace.snapshot = best[1]
        return False, best[2]

    def _suspect(self, printed: str, number: int) -> str:
        """Take each of its own files in turn, starting with the last that the failure names."""
        own = [it for it in self.written if it != self._examples]
        own.sort(key=lambda it: (_is_test(it), -printed.rfind(f"{it}:")))
        return own[number % len(own)] if own else ""


def _imported(path: str) -> str:
    if all(map(str.isidentifier, parts := path.removesuffix(".py").split("/"))):
        return f"from {'.'.join(parts)} import *\n"
    names = f"__import__('runpy').run_path({path!r}).items()"
    return f"globals().update(it for it in {names} if it[0][0] != '_')\n"


def _compared(call: str, wanted: str) -> str:
    return ast.unparse(ast.parse(f"({call}) == {wanted}"))


def _is_test(path: str) -> bool:
    return PurePosixPath(path).name.startswith("test_") or path.endswith("_test.py")


def _faults(printed: str) -> str:
    """Drop pytest's rules and progress, which cost tokens, and its timing, which varies."""
    lines = (it for it in printed.splitlines() if not re.match(r"[=_!]{3}|[.FEs]+ +\[", it))
    return re.sub(r" in [\d.]+s$", "", "\n".join(lines).strip(), flags=re.MULTILINE)
