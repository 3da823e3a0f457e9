"""The `usability` template on its shop with five planted faults, and on the same shop mended.

python benchmarks/shop.py
"""

import tempfile
from pathlib import Path

from tasksets import make_parser

import townhall
from townhall.engine.templates import write_template

PLANTED = {
    "a dead link": "404 for GET /returns.html",
    "a script that fails on the teapot": "toFixed",
    "a button that does nothing": "Apply voucher does nothing",
    "a button with no name": "A button has no name",
    "a valid postcode refused": "postcode is not valid",
}

if __name__ == "__main__":
    args = make_parser(__doc__, "shop", data=False).parse_args()
    for name in ("faulty", "mended"):
        study = write_template("usability", Path(tempfile.mkdtemp()))
        if name == "mended":
            script = study.parent / "shop" / "shop.js"
            script.write_text(script.read_text("utf-8").replace("= false", "= true"), "utf-8")
        study = townhall.load_study(study, allow=["code"])
        summary = townhall.run(study, model=args.model, out=args.out / name).summary
        problems = [fault["text"] for fault in summary["faults"] + summary["notices"]]
        print(
            name,
            {task: figures["success"]["share"] for task, figures in summary["by_task"].items()},
        )
        print("  found:", [fault for fault, sign in PLANTED.items() if sign in " ".join(problems)])
        print(
            "  besides:",
            [text for text in problems if not any(sign in text for sign in PLANTED.values())],
        )
