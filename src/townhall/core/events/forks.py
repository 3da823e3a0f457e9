"""Events of changing a run's course from outside."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True, kw_only=True)
class Intervened:
    """An intervention fired. It does one of these things."""

    time: int = 0
    to: tuple[str, ...] = ()
    """Names or ids. Empty for everyone."""
    announce: str = ""
    whisper: str = ""
    traits: dict[str, str] = field(default_factory=dict)
    objects: dict[str, str] = field(default_factory=dict)

    def describe(self) -> str:
        who = ", ".join(self.to) or "everyone"
        if self.announce or self.whisper:
            verb = "Announced" if self.announce else "Whispered"
            return f'{verb} to {who}: "{self.announce or self.whisper}"'
        changes = "; ".join(f"{name} is {it}" for name, it in (self.traits | self.objects).items())
        return f"For {who}, {changes}." if self.traits else f"In the town, {changes}."
