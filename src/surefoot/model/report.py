"""What was changed, guessed or left out while a model was made."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Action: TypeAlias = Literal["repaired", "assumed", "ignored"]


@dataclass(frozen=True)
class ReportEntry:
    """One thing that was changed, guessed or left out while a model was made.

    Attributes:
        action: "repaired", "assumed" or "ignored".
        subject: What it concerns, such as "link 'trunk'".
        message: What was found, and what was done about it.
        is_cosmetic: Whether it repairs a spelling, a name or a look, and not the physics.
    """

    action: Action
    subject: str
    message: str
    is_cosmetic: bool = False

    def __str__(self) -> str:
        return f"{self.action}: {self.subject}: {self.message}"


def physical_repairs(report: Iterable[ReportEntry]) -> list[ReportEntry]:
    """The repairs that change masses, joints or shapes."""
    return [entry for entry in report if entry.action == "repaired" and not entry.is_cosmetic]


def advice_to_inspect(report: Iterable[ReportEntry]) -> str:
    """A hint to append to a model's summary. It is empty if nothing was repaired or ignored."""
    changes = sum(entry.action != "assumed" for entry in report)
    things = "1 thing" if changes == 1 else f"{changes} things"
    return f"; `surefoot inspect` lists {things} repaired or ignored" if changes else ""
