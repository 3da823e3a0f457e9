import json
import re
from typing import Any

import highspy

from townhall import ToolError

DATA = """supply = {"Brazil": 150, "Kenya": 70}  # tonnes
demand = {"Paris": 60, "Rome": 50, "Oslo": 40}  # tonnes
cost = {"Brazil": {"Paris": 5, "Rome": 7, "Oslo": 6}, "Kenya": {"Paris": 8, "Rome": 4, "Oslo": 9}}
"""
ASK = "```python\n{}```\n{}\nGive only the Python lines that change this data to match."


def solve(supply: dict[str, float], demand: dict[str, float], cost: dict[str, Any]) -> str:
    lp = highspy.Highs()
    lp.silent()
    ship = {(farm, city): lp.addVariable(obj=c) for farm in cost for city, c in cost[farm].items()}
    for side, limits in enumerate([supply, demand]):
        for place, tonnes in limits.items():
            total = lp.qsum(it for route, it in ship.items() if route[side] == place)
            lp.addConstr(total >= tonnes if side else total <= tonnes)
    lp.minimize()
    if lp.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return "No plan can meet the demand."
    plan = ", ".join(f"{a} to {b} {lp.val(it):g}" for (a, b), it in ship.items() if lp.val(it))
    return f"Total cost {lp.getObjectiveValue():g}. Tonnes shipped: {plan}."


async def commander(messages: list[Any], writer: Any, safeguard: Any, python: Any) -> str:
    request, show = ASK.format(DATA, messages[-1].text), "print(json.dumps([supply, demand, cost]))"
    for _ in range(3):
        edit = re.sub(r"(?s)^.*?```\w*\n|```.*", "", await writer(request))
        if await safeguard(edit) != "Safe":
            return "The safeguard refused the change that this would take."
        try:
            printed = [await python(f"import json\n{DATA}{code}\n{show}") for code in ("", edit)]
            before, after = (solve(*json.loads(it.splitlines()[-1])) for it in printed)
        except (ToolError, ValueError, TypeError, AttributeError) as error:
            request = f"That failed: {error}\nGive the lines again, mended."
            continue
        facts = f"Before: {before}\nAfter: {after}"
        return f"{await writer(f'{facts} Say in one sentence what changes.')}\n{facts}"
    return "The writer found no change to the data that works."
