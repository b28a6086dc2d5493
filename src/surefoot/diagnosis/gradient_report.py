"""What `check_gradients` found, and how it is judged and printed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.checks import Floats

_CHAOS = 1e4  # a gradient that grows more than this backward in time is of little use

_ADVICE = {
    "jump": "the result jumps here, which no gradient can see. If a step is split, lower dt.",
    "kink": "the slopes on either side differ, as at a touchdown or a limit. Either is right.",
    "chaos": "nudges grow too fast for differences to settle. Try a shorter horizon.",
    "WRONG": "the differences are steady, and the gradient is not theirs.",
}


class Comparison(NamedTuple):
    """The derivative along one random direction of one input, in the world where it is worst."""

    input: str
    world: int
    gradient: float
    difference: float
    error: float  # relative, beyond the rounding of the difference
    nudge: float  # the one whose difference came nearest
    split_at: int | None  # the first control whose steps are split differently after any nudge
    verdict: str  # "ok", "jump", "kink", "chaos" or "WRONG"


def explain_mismatch(gradient: float, differences: Floats, kink: float, growth: float) -> str:
    """The verdict, from differences at nudges that shrink tenfold.

    `kink` is the least that the two one-sided slopes were ever apart.
    """
    misses, changes = np.abs(differences - gradient), np.abs(np.diff(differences))
    if (changes <= 0.01 * np.minimum(misses, np.abs(differences))[1:]).any():
        return "kink" if kink > misses.min() else "WRONG"
    rises_alike = abs(differences[-1] - 10 * differences[-2]) < 0.5 * abs(differences[-1])
    return "jump" if rises_alike and growth < _CHAOS else "chaos"


@dataclass(frozen=True)
class GradientReport:
    rows: tuple[Comparison, ...]
    flagged: tuple[int, ...]  # worlds that failed, and so are in no row
    growth: dict[int, float]  # the largest norm of a last-state gradient by the state at control t
    precision_error: float | None  # of a float32 simulator's own gradient, relative to float64

    @property
    def ok(self) -> bool:
        return not self.flagged and all(row.verdict == "ok" for row in self.rows)

    def __str__(self) -> str:
        width = max((len(row.input) for row in self.rows), default=0)
        lines = [f"{'input':{width}}  world     gradient   difference    error    nudge  verdict"]
        for row in self.rows:
            split = "" if row.split_at is None else f"; a nudge splits control {row.split_at} anew"
            lines.append(
                f"{row.input:{width}}  {row.world:5}  {row.gradient:11.4e}  {row.difference:11.4e}"
                f"  {row.error:7.1e}  {row.nudge:7.0e}  {row.verdict}{split}"
            )
        if self.flagged:
            lines.append(f"\nNot checked, because they failed: worlds {list(self.flagged)}")
        lines.append("\nGradient of the last state by the state before control t:")
        lines += [f"  t = {t:<8}{norm:10.3e}" for t, norm in self.growth.items()]
        if self.precision_error is not None:
            lines.append(f"\nThe float32 gradient is {self.precision_error:.1e} from float64's.")
        verdicts = {row.verdict for row in self.rows}
        lines += [f"\n{name}: {text}" for name, text in _ADVICE.items() if name in verdicts]
        return "\n".join(lines)
