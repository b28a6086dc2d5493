"""What was changed, guessed or left out while a model was made."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Action: TypeAlias = Literal["repaired", "assumed", "ignored"]


@dataclass(frozen=True)
class ReportEntry:
    action: Action
    subject: str  # such as "link 'trunk'"
    message: str

    def __str__(self) -> str:
        return f"{self.action}: {self.subject}: {self.message}"
