"""What common English words say of a person's sex and age."""

import re

FEMALE, MALE = "Female", "Male"
SEXES = {FEMALE: "wom[ae]n|females?|ladies|girls?", MALE: "m[ae]n|males?|guys|boys?"}
"""Words that say nothing but the sex."""
ROLES = {
    FEMALE: "(?:grand)?mothers?|m[ou]ms?|(?:house)?wi(?:fe|ves)|widows?|daughters?|sisters?"
    "|nuns?|brides?|waitress(?:es)?|(?:business|sales)wom[ae]n|pregnant",
    MALE: "(?:grand)?fathers?|dads?|husbands?|widowers?|sons?|brothers?|monks?"
    "|(?:business|sales|fisher)m[ae]n",
}
_AGES = {
    "retire[de]s?|retirees?|pensioners?": (62, 85),
    "seniors|senior citizens?|elderly|older (?:adults|people|men|women)": (65, 85),
    "grand(?:parent|mother|father)s?": (50, 85),
    "widow(?:s|ers?|ed)?": (50, 85),
    "teens?|teenagers?|teenage|adolescents?|high[- ]school(?:ers| students?)|girls|boys": (13, 17),
    "(?:graduate|grad|phd|doctoral|medical|law) students?": (23, 32),
    "students?|undergraduates?": (18, 24),
    "young|gen z": (18, 29),
    "millennials?": (29, 44),
    "gen x(?:ers)?": (45, 60),
    "(?:baby )?boomers?": (61, 79),
    "middle[- ]aged": (40, 60),
    "pregnant|(?:new|expectant|first[- ]time) (?:parent|mother|father|m[ou]m|dad)s?": (22, 42),
    "parents|mothers|fathers|m[ou]ms|dads": (25, 55),
    "doctors|physicians|surgeons|professors|judges|executives|ceos": (32, 68),
}
FAMILIES = {
    "party": "democrats?|republicans?|independents?",
    "politics": "liberals?|conservatives?|moderates?|progressives?",
    "area": "(?:in )?(?:rural|urban|suburban)(?: areas)?",
    "race": "white|black|asian|hispanic|latino|african american|native american",
    "religion": "(?:catholic|protestant|christian|muslim|hindu|buddhist|atheist)s?|jewish",
    "marital status": "married|single|divorced|widowed|separated|never married",
    "work": "retired|retirees|students|(?:un|self-)?employed|(?:work(?:ing)? )?(?:full|part).time",
    "home": "renters|rent|(?:home ?)?owners|own",
}
"""Values of which nobody has two."""


def sex_of(value: str) -> str | None:
    """Return the sex that a trait's value states, such as `F` or `woman`, if it states one."""
    sexes = (sex for sex, words in SEXES.items() if re.fullmatch(f"{words}|{sex[0]}", value, re.I))
    return next(sexes, None)


def implied_sex(text: str) -> str | None:
    """Return the sex that words such as `mothers` imply, if they imply just one."""
    sexes = [sex for sex in SEXES if _has(f"{SEXES[sex]}|{ROLES[sex]}", text)]
    return sexes[0] if len(sexes) == 1 else None


def implied_ages(text: str) -> tuple[int, int] | None:
    """Return the usual lowest and highest age of people such as `students`, if it is known."""
    return next((ages for words, ages in _AGES.items() if _has(words, text)), None)


def head(text: str) -> str:
    """Return the start of a phrase that names its subject: `nurses` in `nurses who treat women`."""
    turn = r"(?<=\S) (?:in|of|who|whose|with|without|that|from|at|for|on|to|by|an?|the|\w{2,}ing)\b"
    return re.split(rf"{turn}|[,;:(]", text, maxsplit=1, flags=re.IGNORECASE)[0]


def _has(words: str, text: str) -> bool:
    return bool(re.search(rf"(?<!non-)(?<!not )\b(?:{words})\b(?!['’])", text, re.IGNORECASE))
