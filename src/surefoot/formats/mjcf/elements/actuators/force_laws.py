"""Each way to write an actuator, as a gain, a bias and a first-order state."""

import math
from dataclasses import dataclass, replace

from surefoot.formats.mjcf.parse.attributes import Attributes

_DYNAMICS = ("none", "integrator", "filter", "filterexact", "muscle", "dcmotor", "pid", "user")
_GAINS = ("fixed", "affine", "muscle", "dcmotor", "so3", "pid", "user")
_BIASES = ("none", "affine", "muscle", "dcmotor", "so3", "user")
_PARAMETERS = 10  # in each of gainprm, biasprm and dynprm


@dataclass(frozen=True)
class Law:
    """The force is (gain · (1, x, v)) u + bias · (1, x, v). A positive bias[2] may be a ratio."""

    written_as: str = "general"
    gain_type: str = "fixed"
    bias_type: str = "none"
    dynamics: str = "none"
    gain: tuple[float, ...] = (1.0, 0.0, 0.0)
    bias: tuple[float, ...] = (0.0, 0.0, 0.0)
    time_constant: float = 1.0
    inherited_range: float = 0.0  # the share of its joint's range that its control may span

    @property
    def unsupported(self) -> str | None:
        for what, kind, known in [
            ("gaintype", self.gain_type, _GAINS[:2]),
            ("biastype", self.bias_type, _BIASES[:2]),
            ("dyntype", self.dynamics, _DYNAMICS[:4]),
        ]:
            if kind not in known:
                is_general = self.written_as == "general"
                return f"{what} {kind!r}" if is_general else f"type {self.written_as!r}"
        return None


def read_law(actuator: Attributes) -> Law:
    """Each layer rewrites the law that the one before it left."""
    law = Law()
    for layer in actuator.layers:
        own = Attributes(layer)
        law = _general(own, law) if layer.tag == "general" else _shortcut(own, law)
        actuator.skip("name", *(layer.attributes.keys() - own.unread().keys()))
    return law


def _general(own: Attributes, law: Law) -> Law:
    def parameters(name: str, before: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(own.leading(name, [*before, *[0] * (_PARAMETERS - len(before))])[:3].tolist())

    return Law(
        gain_type=own.choice("gaintype", _GAINS, law.gain_type),
        bias_type=own.choice("biastype", _BIASES, law.bias_type),
        dynamics=own.choice("dyntype", _DYNAMICS, law.dynamics),
        gain=parameters("gainprm", law.gain),
        bias=parameters("biasprm", law.bias),
        time_constant=parameters("dynprm", (law.time_constant,))[0],
        inherited_range=own.number("inheritrange", law.inherited_range),
    )


def _shortcut(own: Attributes, before: Law) -> Law:
    """It inherits from its own kind, and from a `<general>` with its type of gain."""
    kind = own.tag
    fresh = Law(kind, "affine" if kind == "damper" else "fixed")
    is_like = before.written_as == "general" and before.gain_type == fresh.gain_type
    if not is_like and before.written_as != kind:
        before = fresh
    if kind in ("position", "intvelocity"):
        return _servo(own, before)
    if kind == "velocity":
        kv = own.number("kv", before.gain[0])
        return replace(fresh, bias_type="affine", gain=(kv, 0, 0), bias=(0, 0, -kv))
    if kind == "damper":
        return replace(fresh, gain=(0, 0, -own.number("kv", -before.gain[2])))
    if kind == "cylinder":
        area = own.number("area", before.gain[0])
        area = math.pi * own.number("diameter") ** 2 / 4 if own.has("diameter") else area
        bias = tuple(own.leading("bias", before.bias).tolist())
        time = own.number("timeconst", before.time_constant)
        return Law(kind, "fixed", "affine", "filter", (area, 0, 0), bias, time)
    if kind == "motor":
        return fresh
    return replace(fresh, gain_type=kind, dynamics="muscle" if kind == "muscle" else "none")


def _servo(own: Attributes, before: Law) -> Law:
    if own.has("kv") and own.has("dampratio"):
        raise own.error("takes kv or dampratio, and not both")
    if min(own.number("kv", 0), own.number("dampratio", 0), own.number("timeconst", 0)) < 0:
        raise own.error("kv, dampratio and timeconst must not be negative")
    kp = own.number("kp", before.gain[0])
    damping = own.number("dampratio", -own.number("kv", -before.bias[2]))
    time = own.number("timeconst", before.time_constant * (before.dynamics == "filterexact"))
    dynamics = "integrator" if own.tag == "intvelocity" else "filterexact" if time else "none"
    share = own.number("inheritrange", before.inherited_range)
    return Law(
        own.tag, "fixed", "affine", dynamics, (kp, 0, 0), (0, -kp, damping), time or 1, share
    )
