"""What a shape is made of, and what it touches."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.checks import Floats
from surefoot.errors import ArgumentError
from surefoot.geometry.pose import Pose
from surefoot.model.builder.parts import Shape
from surefoot.model.softness import checked_softness
from surefoot.model.types import FRICTION_MIXES

DEFAULT_FRICTION: float = Shape.tables()["friction"].default
DEFAULT_DISSIPATION: float = Shape.tables()["dissipation"].default
CONDIMS = (1, 3, 4, 6)
_LEAST_FRICTION = 1e-5  # as in MuJoCo; it keeps the ratio of two coefficients finite
# The options that need no more than the default and the rules of their table in the schema.
_PLAIN = (
    *("friction", "torsional_friction", "rolling_friction", "stiffness", "dissipation"),
    *("restitution", "margin", "solmix", "impratio", "group", "mask", "priority"),
    *("anisotropy", "rolling_anisotropy", "adhesion", "gap"),
)


class Material(TypedDict, total=False):
    friction: float
    torsional_friction: float  # m: the torque that resists a turn, for each N of load
    rolling_friction: float  # likewise
    # Of the friction in the second tangent's direction to that in the first's.
    anisotropy: float
    rolling_anisotropy: float
    adhesion: float  # N, at each point of contact
    gap: float  # m: how far past the margin adhesion reaches
    # Of the surface over the shape, as of a belt, in the shape's frame.
    surface_velocity: ArrayLike  # m/s
    surface_spin: ArrayLike  # rad/s
    stiffness: float | None  # N/m; None suits the weight that the shape may have to carry
    firmness: float  # a factor on that default
    dissipation: float
    restitution: float
    margin: float  # m: forces begin at a distance of the sum of two shapes' margins
    # As in MJCF. Either of the first two asks for MuJoCo's soft contact.
    solref: ArrayLike | None
    solimp: ArrayLike | None
    solmix: float
    in_series: bool  # MJCF's `solmix="series"`, if either of two shapes asks for it
    impratio: float  # of MuJoCo's pyramidal cone; 0 stands for its elliptic one
    # Sets of 32 bits. Two shapes touch if the group of either shares a bit with the other's mask.
    group: int
    mask: int
    # As in MJCF. A shape with a `condim` combines its friction by MuJoCo's rule.
    condim: int | None
    priority: int
    fricmix: str  # "max", "geometric" or "min"; if two shapes differ, the later in this list holds
    colour: ArrayLike | None  # red, green and blue, from 0 to 1
    visible: bool  # rays pass through a shape that is not


_OPTIONS = dict.fromkeys([*Material.__annotations__, *Shape.extra_names()])


def checked_material(subject: str, given: Material) -> dict[str, Any]:
    """The values of a `Shape` for this material, checked, with defaults for what is left out."""
    rest: dict[str, Any] = dict(given)
    plain = {name: rest.pop(name, Shape.tables()[name].default) for name in _PLAIN}
    extra = {name: rest.pop(name) for name in given if name not in Material.__annotations__}
    for name in extra:
        checks.one_of("shape option", name, _OPTIONS)
    plain |= {name: rest.get(name, np.zeros(3)) for name in ("surface_velocity", "surface_spin")}
    fields = Shape.checked(subject, extra, **plain)
    checks.one_of(f"{subject}: fricmix", fricmix := rest.get("fricmix", "max"), FRICTION_MIXES)
    colour, condim = rest.get("colour"), rest.get("condim")
    if condim is None and fields["priority"]:
        raise ArgumentError(f"{subject}: a priority needs a condim")
    if condim is None and fricmix != "max":
        raise ArgumentError(f"{subject}: a fricmix needs a condim")
    if condim is not None and checks.whole(f"{subject}: condim", condim, 1) not in CONDIMS:
        raise ArgumentError(f"{subject}: condim must be 1, 3, 4 or 6, not {condim}")
    return fields | {
        "softness": checked_softness(f"{subject}: ", rest.get("solref"), rest.get("solimp")),
        "firmness": checks.positive(f"{subject}: firmness", rest.get("firmness", 1.0)),
        "colour": None if colour is None else checks.colour(f"{subject}: colour", colour, 3),
        "visible": checks.flag(f"{subject}: visible", rest.get("visible", True)),
        "condim": condim or 0,
        "fricmix": fricmix,
        "in_series": checks.flag(f"{subject}: in_series", rest.get("in_series", False)),
    }


def reframed(fields: dict[str, Any], frame: Pose) -> dict[str, Any]:
    """Express a checked material's surface motion in `frame`, the shape's own frame."""
    velocity, spin = fields["surface_velocity"], fields["surface_spin"]
    velocity = velocity + np.cross(spin, frame.position)
    # Adding zero turns −0 into 0.
    moved = {"surface_velocity": velocity @ frame.matrix, "surface_spin": spin @ frame.matrix}
    return fields | {name: vector + 0.0 for name, vector in moved.items()}


def by_direction(friction: Floats) -> tuple[Floats, dict[str, float]]:
    """MJCF's five coefficients, as the three in the first tangent's direction and two ratios."""
    first, ratios = friction[[0, 2, 3]], {"anisotropy": 1.0, "rolling_anisotropy": 1.0}
    for name, place, both in zip(ratios, (0, 2), (friction[:2], friction[3:]), strict=True):
        if both[0] != both[1]:
            first[place], second = np.maximum(both, _LEAST_FRICTION)
            ratios[name] = float(second / first[place])
    return first, ratios
