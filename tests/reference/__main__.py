"""Write docs/reference/ and study.schema.json again: `python -m tests.reference`."""

from tests.reference.files import GENERATORS, ROOT

for name, generate in GENERATORS.items():
    (ROOT / name).write_text(generate(), "utf-8", newline="\n")
    print(name)
