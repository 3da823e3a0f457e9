"""Write a liquid-handling protocol for an OT-2, and check it in Opentrons' own simulator.

The model gives only the transfers. The program around them is ours, so it can run on the host.
"""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from townhall.core.data import Line, word
from townhall.core.text import count, shortened
from townhall.core.tool import Site, Tool, ToolError
from townhall.tools.chemistry.screen import Screening
from townhall.tools.chemistry.structures import need_chemistry
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.sandbox.limits import Limits
from townhall.tools.sandbox.process import supervise

SIMULATOR, _FILE = "opentrons_simulate", "protocol.py"
_REMEDY = 'Install it apart from Townhall, with: pipx install "opentrons<9"'
_PIPETTES = {
    "p20_single_gen2": (1, "opentrons_96_tiprack_20ul"),
    "p300_single_gen2": (20, "opentrons_96_tiprack_300ul"),
    "p1000_single_gen2": (100, "opentrons_96_tiprack_1000ul"),
}
"""The least microlitres that each can measure, and its tips."""
_PROGRAM = """requirements = {{"robotType": "OT-2", "apiLevel": "2.20"}}


def run(protocol):
    tips = protocol.load_labware({tips!r}, 1)
    reservoir = protocol.load_labware({reservoir!r}, 2)
    plate = protocol.load_labware({plate!r}, 3)
    pipette = protocol.load_instrument({pipette!r}, "left", tip_racks=[tips])
{checks}
{steps}
"""
_CAPACITY = """    for well, most in {most!r}.items():
        assert most <= plate[well].max_volume, f"plate {{well}} would overflow, with {{most:g}} uL"
    for well, net in {moved!r}.items():
        assert abs(net) <= reservoir[well].max_volume, f"reservoir {{well}} is too small for this"
""".rstrip()
"""The simulator itself lets a well overflow."""


class Transfer(BaseModel):
    model_config = ConfigDict(extra="forbid")
    source: str = Field(description="like reservoir A1 or plate B2")
    target: str
    microlitres: float = Field(gt=0, le=100_000)


class Protocols(Screening):
    pipette: Annotated[
        Literal["p20_single_gen2", "p300_single_gen2", "p1000_single_gen2"], word
    ] = "p300_single_gen2"
    reservoir: Line = "nest_12_reservoir_15ml"
    plate: Line = "corning_96_wellplate_360ul_flat"
    kinds: ClassVar[set[str]] = {"workspace"}

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        need_chemistry()
        if not (simulator := shutil.which(SIMULATOR)):
            self._notes = [f"Protocols go unchecked, for lack of {SIMULATOR}. {_REMEDY}"]
        made = from_function(self.write_protocol, "workspace")
        return [replace(made, timeout=None, version="simulated" if simulator else "")]

    async def write_protocol(
        self, site: Site, transfers: Annotated[list[Transfer], Field(min_length=1, max_length=96)]
    ) -> str:
        """Write a protocol for the pipetting robot, and check it in the robot's simulator."""
        program, simulator = self._program(transfers), shutil.which(SIMULATOR)
        if simulator:
            await _simulate(simulator, program)
        (site.workspace / _FILE).write_text(program, "utf-8")
        verdict = "The simulator ran it with no error." if simulator else "It was NOT simulated."
        return f"Wrote {_FILE}, with {count(len(transfers), 'transfer')}. {verdict}"

    def _program(self, transfers: Sequence[Transfer]) -> str:
        least, tips = _PIPETTES[self.pipette]
        steps, held, most = [], defaultdict[str, float](float), dict[str, float]()
        moved = defaultdict[str, float](float)
        for it in transfers:
            if (volume := it.microlitres) < least:
                raise ToolError(f"The pipette cannot measure {volume:g} uL. Its least is {least}.")
            (source, start), (target, end) = _place(it.source), _place(it.target)
            if source == "plate":
                if held[start] < volume:
                    raise ToolError(f"plate {start} holds only {held[start]:g} uL by then.")
                held[start] -= volume
            else:
                moved[start] -= volume
            mixing = ""
            if target == "plate":
                mixing = f", mix_after=(3, {least})" * bool(held[end])
                held[end] += volume
                most[end] = max(most.get(end, 0), held[end])
            else:
                moved[end] += volume
            wells = f"{source}[{start!r}], {target}[{end!r}]"
            steps.append(f"    pipette.transfer({volume:g}, {wells}{mixing})")
        deck = self.model_dump(include={"pipette", "reservoir", "plate"})
        checks = _CAPACITY.format(most=most, moved=dict(moved))
        return _PROGRAM.format(**deck, tips=tips, checks=checks, steps="\n".join(steps))


def _place(given: str) -> tuple[str, str]:
    found = re.fullmatch(r"(reservoir|plate)\W*(?:well )?([a-z]\d{1,2})\W*", given.strip().lower())
    if not found or not found[2].isascii():
        raise ToolError(f"Write {shortened(given, 40)!r} like reservoir A1 or plate B2.")
    return found[1], found[2].upper()


async def _simulate(simulator: str, program: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        (file := Path(home, _FILE)).write_text(program, "utf-8")
        env = {key: os.environ[key] for key in ("PATH", "SYSTEMROOT") if key in os.environ}
        env |= dict.fromkeys(("HOME", "OT_API_CONFIG_DIR"), home)
        try:
            await supervise([simulator, str(file)], b"", Limits(seconds=300), [], env=env)
        except ToolError as error:
            *_, last = str(error).replace(home, "").strip().splitlines()
            hint = " There is no such well." * last.startswith("KeyError")
            raise ToolError(f"The simulator refused it: {shortened(last, 400)}{hint}") from None
