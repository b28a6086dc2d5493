"""The wording that the readers of all formats share, in reports and errors."""

from collections.abc import Iterable, Sized
from pathlib import Path

from surefoot.errors import FileError
from surefoot.formats.options import Options


def listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:.4g}" for number in numbers)


def and_more(others: Sized) -> str:
    """What follows the first of several places in a message."""
    return f" and {len(others)} more" if len(others) else ""


def refuse_losses(path: Path, losses: list[str], options: Options) -> None:
    """Raise one error for all that is not simulated, unless the options allow skipping it."""
    if losses and (options.strict or options.unsupported == "error"):
        advice = 'unsupported="skip" loads it without them'
        advice = "strict=True refuses that" if options.strict else advice
        raise FileError(
            f"{path} has forces or parts that cannot be simulated; {advice}:\n  "
            + "\n  ".join(losses)
        )
