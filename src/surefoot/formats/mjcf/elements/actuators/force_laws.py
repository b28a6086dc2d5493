"""Each way to write an actuator, as the types and the parameters of a `<general>`."""

import math
from dataclasses import dataclass, replace

import numpy as np

from surefoot.formats.mjcf.elements.actuators.dc_motors import dc_motor_parameters
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.vocabulary import words
from surefoot.formats.xml.tree import Element

_DYNAMICS = ("none", "integrator", "filter", "filterexact", "muscle", "dcmotor", "pid", "user")
_GAINS = ("fixed", "affine", "muscle", "dcmotor", "so3", "pid", "user")
_BIASES = ("none", "affine", "muscle", "dcmotor", "so3", "user")
_FIRST_ORDER = _DYNAMICS[:5]
# The biases and the dynamics that go with each type of gain.
_COMBINATIONS = {
    "fixed": (_BIASES[:2], _FIRST_ORDER),
    "affine": (_BIASES[:2], _FIRST_ORDER),
    "muscle": (("none", "muscle"), _FIRST_ORDER),
    "dcmotor": (("dcmotor",), ("dcmotor",)),
    "so3": (("so3",), _DYNAMICS[:2]),
    "pid": (("affine",), ("none", "pid")),
    "plugin": (("none",), _FIRST_ORDER),
}
_GAIN_OF = {"damper": "affine", "orientation": "so3"} | {x: x for x in ("muscle", "pid", "dcmotor")}
INPUTS = {"pos": "position", "vel": "velocity", "ff": "force", "voltage": "voltage"}
_DC_MOTOR = words(
    "resistance motorconst nominal saturation inductance cogging controller thermal lugre"
)
_MUSCLE = {"force": -1, "scale": 200, "lmin": 0.5, "lmax": 1.6}
_MUSCLE |= {"vmax": 1.5, "fpmax": 1.3, "fvmax": 1.2}


def _padded(*values: float) -> tuple[float, ...]:
    return (*map(float, values), *[0.0] * (10 - len(values)))


@dataclass(frozen=True)
class Law:
    """An actuator as a `<general>`. A servo's positive bias[2] is a damping ratio, as in MuJoCo."""

    written_as: str = "general"
    gain_type: str = "fixed"
    bias_type: str = "none"
    dynamics: str = "none"
    gain: tuple[float, ...] = _padded(1)
    bias: tuple[float, ...] = _padded()
    dynprm: tuple[float, ...] = _padded(1)
    inherited_range: float = 0.0  # the share of its joint's range that its control may span
    signature: str = ""  # its `input`
    is_early: bool = False
    max_force: float = 0.0  # a DC motor's saturation; 0 for none
    declared_states: int = 0  # of a plugin, or of a user's dynamics

    @property
    def unsupported(self) -> str | None:
        kinds = {"gaintype": self.gain_type, "biastype": self.bias_type, "dyntype": self.dynamics}
        if users := [what for what, kind in kinds.items() if kind == "user"]:
            return f"{users[0]} 'user'"
        biases, dynamics = _COMBINATIONS[self.gain_type]
        if self.bias_type not in biases or self.dynamics not in dynamics:
            return "the mix of " + ", ".join(f"{what} {kind!r}" for what, kind in kinds.items())
        return None if self.control_count else "a DC motor without an input"

    @property
    def inputs(self) -> list[str]:
        """The kinds of a PID's or a DC motor's controls, by the builder's names."""
        usual = "voltage" if self.gain_type == "dcmotor" else "pos vel"
        return [name for word, name in INPUTS.items() if word in (self.signature or usual).split()]

    @property
    def control_count(self) -> int:
        if self.gain_type == "so3":
            return 4 if self.signature == "quat" else 3
        return len(self.inputs) if self.gain_type in ("pid", "dcmotor") else 1

    @property
    def state_count(self) -> int:
        gain, dynprm = self.gain, self.dynprm
        if self.dynamics == "pid":
            return (gain[0] > 0) + (dynprm[1] > 0)
        if self.dynamics == "dcmotor":
            return sum(x > 0 for x in (dynprm[7], gain[5], dynprm[2], dynprm[5], dynprm[0]))
        return self.declared_states or (self.dynamics != "none") * self.control_count


def read_law(actuator: Attributes) -> Law:
    """Apply each of the actuator's default classes in turn, and then the element itself."""
    law, alike = Law(), list[Element]()
    for layer in actuator.layers:
        own = Attributes(layer)
        alike = [*alike, layer] if alike and alike[0].tag == layer.tag else [layer]
        if layer.tag in ("general", "plugin"):
            law = _general(own, law)
        elif layer.tag != "dcmotor":
            law = _shortcut(own, law)
        elif layer is actuator.element or actuator.tag != "dcmotor":  # a default may be incomplete
            law = _dc_motor(own := Attributes(layer, alike[:-1]), actuator)
        else:
            continue
        actuator.skip("name", *(layer.attributes.keys() - own.unread().keys()))
    actuator.skip(*_DC_MOTOR * (law.written_as == "dcmotor"), "input")
    allowed = {"so3": ["expmap", "quat"], "pid": [*INPUTS][:3], "dcmotor": [*INPUTS, "none"]}
    if strays := {*law.signature.split()} - {*allowed.get(law.gain_type, law.signature.split())}:
        raise actuator.error(f"input {min(strays)!r} is not one of {allowed[law.gain_type]}")
    return law


def _general(own: Attributes, law: Law) -> Law:
    def parameters(name: str, before: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(own.leading(name, before).tolist())

    is_plugin = own.tag == "plugin"
    gain_type = "plugin" if is_plugin else own.choice("gaintype", _GAINS, law.gain_type)
    dynamics = own.choice("dyntype", _DYNAMICS, law.dynamics)
    return Law(
        gain_type=gain_type,
        bias_type="none" if is_plugin else own.choice("biastype", _BIASES, law.bias_type),
        dynamics=dynamics,
        gain=parameters("gainprm", law.gain),
        bias=parameters("biasprm", law.bias),
        dynprm=parameters("dynprm", law.dynprm),
        inherited_range=own.number("inheritrange", law.inherited_range),
        signature=own.text("input", law.signature * (gain_type == law.gain_type)).strip(),
        is_early=own.is_true("actearly", law.is_early),
        max_force=law.max_force,
        declared_states=min(max(own.whole("actdim", 0), 0), 64) * (is_plugin or dynamics == "user"),
    )


def _shortcut(own: Attributes, before: Law) -> Law:
    """Read a shortcut such as `<position>`.

    It inherits only from a default with its own tag, or from a `<general>` with its type of gain.
    """
    kind = own.tag
    fresh = Law(kind, _GAIN_OF.get(kind, "fixed"), is_early=before.is_early)
    is_like = before.written_as == "general" and before.gain_type == fresh.gain_type
    if not is_like and before.written_as != kind:
        before = (
            replace(fresh, gain=_padded(), bias=_padded(0, -1), dynprm=_padded())
            if kind == "pid"
            else fresh
        )
    if kind in ("position", "intvelocity", "orientation", "pid"):
        return _servo(own, before)
    if kind == "velocity":
        kv = own.number("kv", before.gain[0])
        return replace(fresh, bias_type="affine", gain=_padded(kv), bias=_padded(0, 0, -kv))
    if kind == "damper":
        return replace(fresh, gain=_padded(0, 0, -own.number("kv", -before.gain[2])))
    if kind == "cylinder":
        area = own.number("area", before.gain[0])
        area = math.pi * own.number("diameter") ** 2 / 4 if own.has("diameter") else area
        bias = _padded(*own.leading("bias", before.bias[:3]))
        time = _padded(own.number("timeconst", before.dynprm[0]))
        return Law(
            kind, "fixed", "affine", "filter", _padded(area), bias, time, is_early=fresh.is_early
        )
    if kind == "adhesion":
        if (gain := own.number("gain", before.gain[0])) < 0:
            raise own.error("gain must not be negative")
        return replace(fresh, gain=_padded(gain))
    return _muscle(own, before) if kind == "muscle" else fresh


def _servo(own: Attributes, before: Law) -> Law:
    if own.has("kv") and own.has("dampratio"):
        raise own.error("takes kv or dampratio, and not both")
    if min(own.number("kv", 0), own.number("dampratio", 0), own.number("timeconst", 0)) < 0:
        raise own.error("kv, dampratio and timeconst must not be negative")
    kp = own.number("kp", -before.bias[1] if own.tag == "pid" else before.gain[0])
    law = replace(
        before,
        written_as=own.tag,
        bias_type="affine",
        gain=_padded(kp),
        bias=_padded(0, -kp, own.number("dampratio", -own.number("kv", -before.bias[2]))),
        inherited_range=own.number("inheritrange", before.inherited_range),
        signature=own.text("input", before.signature).strip(),
    )
    if own.tag == "orientation":
        return replace(law, bias_type="so3", dynamics="none")
    if own.tag == "pid":
        ki, (most, slew) = own.number("ki", before.gain[0]), before.dynprm[:2]
        dynprm = _padded(own.number("imax", most), own.number("slewmax", slew))
        dynamics = "pid" if ki > 0 or dynprm[1] > 0 else "none"
        return replace(law, dynamics=dynamics, gain=_padded(ki), dynprm=dynprm)
    time = own.number("timeconst", before.dynprm[0] * (before.dynamics == "filterexact"))
    dynamics = "integrator" if own.tag == "intvelocity" else "filterexact" if time else "none"
    return replace(law, dynamics=dynamics, dynprm=_padded(time or 1))


def _muscle(own: Attributes, before: Law) -> Law:
    """Read a `<muscle>`. A parameter that is still at `<general>`'s default takes a muscle's."""
    usual = np.array([0.75, 1.05, *_MUSCLE.values(), 0.01, 0.04, 0])
    given = np.array([*before.gain[:9], *before.dynprm[:3]])
    last = np.where(given == np.isin(np.arange(12), [0, 9]), usual, given).tolist()
    numbers = (own.number(name, x) for name, x in zip(_MUSCLE, last[2:9], strict=True))
    gain = _padded(*own.numbers("range", 2, last[:2]), *numbers)
    dynprm = _padded(*own.numbers("timeconst", 2, last[9:11]), own.number("tausmooth", last[11]))
    return Law("muscle", "muscle", "muscle", "muscle", gain, gain, dynprm, is_early=before.is_early)


def _dc_motor(own: Attributes, actuator: Attributes) -> Law:
    gain, bias, dynprm, most = dc_motor_parameters(own, actuator.leading("damping", (0, 0, 0))[0])
    return Law(
        "dcmotor",
        "dcmotor",
        "dcmotor",
        "dcmotor",
        _padded(*gain),
        _padded(*bias),
        _padded(*dynprm),
        signature=own.text("input", "").strip(),
        is_early=True,
        max_force=most,
    )
