"""How often the default rule tells a column that identifies people, or withholds a harmless one.

    python benchmarks/identifiers.py [TABLE ...] [--seed N] [--verbose]

Columns are made by Mimesis (`pip install mimesis`), whose lists are not those that the rule reads,
in each of its languages and at four sizes. Every header is `x`, so only values count. Each TABLE
is a real one in which no column but the id identifies anyone.
"""

import argparse
import datetime
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from mimesis import Gender, Generic, Locale

from townhall.people import Population, read_table
from townhall.people.disclosure import BOOKKEEPING, FEWEST_ROWS, find_identifying
from townhall.people.identifiers import judge
from townhall.people.records import candidate_columns

SIZES = (8, 8), (60, 60), (2000, 2000), (500, 12)
"""Rows, and how many values are drawn to fill them."""
Maker = Callable[[Generic], object]

IDENTIFYING: dict[str, Maker] = {
    "first name": lambda make: make.person.first_name(),
    "surname": lambda make: make.person.last_name(),
    "full name": lambda make: make.person.full_name(gender=Gender.FEMALE),
    "email": lambda make: make.person.email(),
    "phone": lambda make: make.person.phone_number(),
    "street address": lambda make: make.address.address(),
    "birth date": lambda make: make.person.birthdate(1945, 2005).strftime("%d.%m.%Y"),
    "card": lambda make: make.payment.credit_card_number(),
    "password": lambda make: make.person.password(),
    "login": lambda make: make.person.username(),
    "passport": lambda make: make.person.identifier("@#######"),
    "IP address": lambda make: make.internet.ip_v4(),
    "note with a phone": lambda make: f"{make.text.sentence()} {make.person.phone_number()}",
    "note with an address": lambda make: f"{make.text.sentence()} {make.address.address()}",
}
HARMLESS: dict[str, Maker] = {
    "age": lambda make: make.random.randint(18, 90),
    "income": lambda make: int(make.random.lognormvariate(10.8, 0.7)),
    "sex": lambda make: make.person.gender(),
    "city": lambda make: make.address.city(),
    "region": lambda make: make.address.state(),
    "country": lambda make: make.address.country(),
    "job": lambda make: make.person.occupation(),
    "degree": lambda make: make.person.academic_degree(),
    "nationality": lambda make: make.person.nationality(),
    "joined": lambda make: (
        datetime.date(2020, 1, 1) + datetime.timedelta(make.random.randrange(999))
    ),
    "bio": lambda make: make.text.sentence(),
}


def measure_made_up(seed: int, verbose: bool) -> None:
    locales = sorted({locale.value.partition("-")[0] for locale in Locale} - {"ar"} | {"ar-eg"})
    outcomes: dict[tuple[str, tuple[int, int]], Counter[str]] = defaultdict(Counter)
    for locale in locales:
        make = Generic(Locale(locale), seed=seed)
        for kind, maker in (IDENTIFYING | HARMLESS).items():
            for size in SIZES:
                rows, drawn = size
                values = [" ".join(str(maker(make)).split()) for _ in range(drawn)]
                cells = [values[row % drawn] for row in range(rows)]
                finding = judge("x", cells)
                is_asked = finding and not finding.is_certain and rows < FEWEST_ROWS
                outcomes[kind, size][
                    "asked" if is_asked else "withheld" if finding else "told"
                ] += 1
                if verbose and (kind in IDENTIFYING) != bool(finding):
                    print(locale, kind, size, finding, [cell[:40] for cell in cells[:4]])
    print(f"Of {len(locales)} languages: told / withheld / asked, for rows and values of {SIZES}")
    for kind in IDENTIFYING | HARMLESS:
        counts = (outcomes[kind, size] for size in SIZES)
        print(f"{kind:22}", *(f"{n['told']:5} /{n['withheld']:3} /{n['asked']:3}" for n in counts))
    for title, kinds in (("Identifying", IDENTIFYING), ("Harmless", HARMLESS)):
        print(
            title, dict(sum((outcomes[k, size] for k in kinds for size in SIZES), Counter[str]()))
        )


def measure_real(file: Path) -> None:
    table = read_table(file)
    columns = [table.names.index(name) for name in candidate_columns(table, Population(file=file))]
    withheld = {i: f for i, f in find_identifying(table, columns).items() if f != BOOKKEEPING}
    print(f"{file.parent.name}/{file.name}: {len(withheld)} of {len(columns)} columns withheld")
    for index, finding in withheld.items():
        print(f"  {table.names[index]}: {finding.what}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    for path in arguments.tables:
        measure_real(path)
    measure_made_up(arguments.seed, arguments.verbose)
