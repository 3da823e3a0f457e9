import json
import re
from typing import Any

import highspy

from townhall import ToolError

DATA = """supply = {"Brazil": 150, "Kenya": 70}  # tonnes that each farm can grow
demand = {"Paris": 60, "Rome": 50, "Oslo": 40}  # tonnes that each city needs
cost = {"Brazil": {"Paris": 5, "Rome": 7, "Oslo": 6}, "Kenya": {"Paris": 8, "Rome": 4, "Oslo": 9}}
"""
LIKE = """Kenya grows 5 tonnes more. -> supply["Kenya"] += 5
Oslo needs a tenth less. -> demand["Oslo"] *= 1 - 1 / 10
Shipping from Brazil to Oslo costs three times as much. -> cost["Brazil"]["Oslo"] *= 3"""
ASK = "{}\nEach change to this data is a line of Python:\n{}\n\nWrite only the line for: {}"
RUN = "import json\n{}{}\nprint(json.dumps([supply, demand, cost]))"


def solve(supply: dict[str, float], demand: dict[str, float], cost: dict[str, Any]) -> Any:
    lp = highspy.Highs()
    lp.silent()
    ship = {(farm, city): lp.addVariable(obj=c) for farm in cost for city, c in cost[farm].items()}
    for side, limits in enumerate([supply, demand]):
        for place, tonnes in limits.items():
            total = lp.qsum(it for route, it in ship.items() if route[side] == place)
            lp.addConstr(total >= tonnes if side else total <= tonnes)
    lp.minimize()
    plan = {f"Tonnes from {a} to {b}": abs(lp.val(it)) for (a, b), it in ship.items()}
    is_solved = lp.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return {"Cost": lp.getObjectiveValue(), **plan} if is_solved else {}


async def commander(messages: list[Any], writer: Any, safeguard: Any, python: Any) -> str:
    request = asked = ASK.format(DATA, LIKE, messages[-1].text)
    for _ in range(3):
        edit = re.sub(r"(?s)^.*?```\w*\n|```.*", "", await writer(request)).strip()
        if await safeguard(edit) != "Safe":
            return "The safeguard refused the change that this would take."
        try:
            printed = [await python(RUN.format(DATA, code)) for code in ("", edit)]
            old, new = (solve(*json.loads(it.splitlines()[-1])) for it in printed)
        except (ToolError, ValueError, TypeError, AttributeError) as error:
            request = f"That failed: {error}\n{asked}"
            continue
        told = [f"{k}: {v:g}, from {old.get(k, 0):g}." for k, v in new.items() if v != old.get(k)]
        return "\n".join([edit, *told, "Nothing else changes." if new else "No plan meets demand."])
    return "The writer found no change to the data that works."
