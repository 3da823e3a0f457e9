"""A transcript, as the outputs give it."""

from typing import Any

from townhall.core.events.talk import Said


def as_line(said: Said) -> dict[str, Any]:
    line = {"speaker": said.speaker, "text": said.text, "role": said.role, "round": said.time}
    return line | {key: it for key in ("to", "aside", "room") if (it := getattr(said, key))}
