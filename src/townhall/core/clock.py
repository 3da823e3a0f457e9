"""A town's time: whole minutes since the midnight before its first day."""

import re

DAY = 24 * 60
_NAMED = {"noon": "12:00", "midday": "12:00", "midnight": "24:00"}
_TIME = re.compile(r"(?:day ?(\d{1,3}),? +)?(\d{1,2})(?:[:.h](\d\d)(?::00)?)? ?(?:([ap])\.?m\.?)?")


def read_time(text: str) -> int | None:
    """Read `17:30`, `5.30 pm`, `noon` or `day 2 09:00`. A bare number is no time."""
    text = " ".join(_NAMED.get(word, word) for word in text.lower().split())
    if not (found := _TIME.fullmatch(text)) or not (found[3] or found[4]):
        return None
    day, hour, minute = int(found[1] or 1), int(found[2]), int(found[3] or 0)
    if not day or minute > 59 or hour * 60 + minute > DAY or (found[4] and not 1 <= hour <= 12):
        return None
    if found[4]:
        hour = hour % 12 + 12 * (found[4] == "p")
    return (day - 1) * DAY + hour * 60 + minute


def format_time(time: int) -> str:
    """Give it as `read_time` takes it."""
    day, minutes = divmod(time, DAY)
    return f"{f'day {day + 1} ' * bool(day)}{minutes // 60:02}:{minutes % 60:02}"


def spoken(time: int) -> str:
    """Give the time of day as people say it."""
    hour, minute = divmod(time % DAY, 60)
    return f"{(hour - 1) % 12 + 1}{f':{minute:02}' * bool(minute)} {'am' if hour < 12 else 'pm'}"
