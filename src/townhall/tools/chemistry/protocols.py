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
    """The `protocol` tool, which writes a program for an OT-2 pipetting robot."""

    pipette: Annotated[
        Literal["p20_single_gen2", "p300_single_gen2", "p1000_single_gen2"], word
    ] = "p300_single_gen2"
    """The robot's pipette."""
    reservoir: Line = "nest_12_reservoir_15ml"
    """The reservoir, by its name in Opentrons' labware library."""
    plate: Line = "corning_96_wellplate_360ul_flat"
    """The plate, by its name in Opentrons' labware library."""
    kinds: ClassVar[set[str]] = {"workspace"}
    is_self_contained: ClassVar[bool] = True

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        need_chemistry()
        if not (simulator := shutil.which(SIMULATOR)):
            self._notes = [f"Protocols go unchecked, for lack of {SIMULATOR}. {_REMEDY}"]
        tool = from_function(self.write_protocol, "workspace")
        return [replace(tool, timeout=None, version="simulated" if simulator else "")]

    async def write_protocol(
        self, site: Site, transfers: Annotated[list[Transfer], Field(min_length=1, max_length=96)]
    ) -> str:
        """Write a protocol for the pipetting robot, and check it in the robot's simulator."""
        program, simulator = self._write_program(transfers), shutil.which(SIMULATOR)
        if simulator:
            await _simulate(simulator, program)
        (site.workspace / _FILE).write_text(program, "utf-8")
        verdict = "The simulator ran it with no error." if simulator else "It was NOT simulated."
        return f"Wrote {_FILE}, with {count(len(transfers), 'transfer')}. {verdict}"

    def _write_program(self, transfers: Sequence[Transfer]) -> str:
        """Return the protocol's source. Raise `ToolError` for a transfer that cannot be made."""
        least, tips = _PIPETTES[self.pipette]
        steps, held, most = [], defaultdict[str, float](float), dict[str, float]()
        moved = defaultdict[str, float](float)
        for transfer in transfers:
            if (volume := transfer.microlitres) < least:
                raise ToolError(f"The pipette cannot measure {volume:g} uL. Its least is {least}.")
            (source, start), (target, end) = (
                _parse_well(transfer.source),
                _parse_well(transfer.target),
            )
            if source == "plate":
                if held[start] < volume:
                    raise ToolError(f"plate {start} holds only {held[start]:g} uL by then.")
                held[start] -= volume
            else:
                moved[start] -= volume
            mixing = ""
            if target == "plate":
                if held[end]:
                    mixing = f", mix_after=(3, {least})"
                held[end] += volume
                most[end] = max(most.get(end, 0), held[end])
            else:
                moved[end] += volume
            wells = f"{source}[{start!r}], {target}[{end!r}]"
            steps.append(f"    pipette.transfer({volume:g}, {wells}{mixing})")
        deck = self.model_dump(include={"pipette", "reservoir", "plate"})
        checks = _CAPACITY.format(most=most, moved=dict(moved))
        return _PROGRAM.format(**deck, tips=tips, checks=checks, steps="\n".join(steps))


def _parse_well(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(reservoir|plate)\W*(?:well )?([a-z]\d{1,2})\W*", text.strip().lower())
    if not match or not match[2].isascii():
        raise ToolError(f"Write {shortened(text, 40)!r} like reservoir A1 or plate B2.")
    return match[1], match[2].upper()


async def _simulate(simulator: str, program: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        (file := Path(home, _FILE)).write_text(program, "utf-8")
        env = {key: os.environ[key] for key in ("PATH", "SYSTEMROOT") if key in os.environ}
        env |= dict.fromkeys(("HOME", "OT_API_CONFIG_DIR"), home)
        try:
            await supervise([simulator, str(file)], b"", Limits(seconds=300), [], env=env)
        except ToolError as error:
            *_, last = str(error).replace(home, "").strip().splitlines()
            hint = " There is no such well." if last.startswith("KeyError") else ""
            raise ToolError(f"The simulator refused it: {shortened(last, 400)}{hint}") from None
