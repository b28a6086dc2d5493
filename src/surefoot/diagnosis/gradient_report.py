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
    """The derivative along one random direction of one input, in the world where it is worst.

    Attributes:
        input: The input's name, such as "q", "body_mass" or "ctrl[0:13]".
        world: The index of that world.
        gradient: The directional derivative of the loss, from the backward pass.
        difference: The central difference that came nearest to it.
        error: Their relative error, beyond what rounding explains.
        nudge: The step of that difference, relative to the input's typical size.
        split_at: The first control whose steps any nudge splits differently, or None.
        verdict: "ok", "jump", "kink", "chaos" or "WRONG".
    """

    input: str
    world: int
    gradient: float
    difference: float
    error: float
    nudge: float
    split_at: int | None
    verdict: str


def explain_mismatch(gradient: float, differences: Floats, kink: float, growth: float) -> str:
    """Say why a gradient disagrees with its central differences, whose nudges shrink tenfold.

    Differences that settle mean a kink or a wrong gradient, and ones that grow tenfold a jump.
    `kink` is the least gap between the two one-sided slopes, and `growth` the largest factor by
    which a gradient grows backward in time.
    """
    misses, changes = np.abs(differences - gradient), np.abs(np.diff(differences))
    if (changes <= 0.01 * np.minimum(misses, np.abs(differences))[1:]).any():
        return "kink" if kink > misses.min() else "WRONG"
    grows_tenfold = abs(differences[-1] - 10 * differences[-2]) < 0.5 * abs(differences[-1])
    return "jump" if grows_tenfold and growth < _CHAOS else "chaos"


@dataclass(frozen=True)
class GradientReport:
    """What `check_gradients` found. It prints as a table, with advice.

    Attributes:
        rows: A comparison for each input, with the fields `input`, `world`, `gradient`,
            `difference`, `error`, `nudge`, `split_at` and `verdict`.
        flagged: The indices of the worlds that failed, and so are in no row.
        growth: For a few controls t, the factor by which a gradient of the last state has grown
            when it reaches the state before t, in the worst world.
        precision_error: The error of a float32 simulator's gradient, relative to the float64
            gradient. None for a float64 simulator.
    """

    rows: tuple[Comparison, ...]
    flagged: tuple[int, ...]
    growth: dict[int, float]
    precision_error: float | None

    @property
    def ok(self) -> bool:
        """Whether no world was flagged and every row's verdict is "ok"."""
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
