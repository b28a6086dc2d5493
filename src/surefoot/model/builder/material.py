"""What a shape is made of, and what it touches."""

from typing import Any, TypedDict

from numpy.typing import ArrayLike

from surefoot import checks
from surefoot.errors import ArgumentError
from surefoot.model.builder.parts import Shape
from surefoot.model.softness import checked_softness

DEFAULT_FRICTION: float = Shape.tables()["friction"].default
DEFAULT_DISSIPATION: float = Shape.tables()["dissipation"].default
CONDIMS = (1, 3, 4, 6)
# The options that their tables' defaults and rules say all about.
_PLAIN = (
    *("friction", "torsional_friction", "rolling_friction", "stiffness", "dissipation"),
    *("restitution", "margin", "solmix", "impratio", "group", "mask", "priority"),
)


class Material(TypedDict, total=False):
    friction: float
    torsional_friction: float  # m: the torque that resists a turn, for each N of load
    rolling_friction: float  # likewise
    stiffness: float | None  # N/m; None suits the weight that the shape may have to carry
    firmness: float  # a factor on that default
    dissipation: float
    restitution: float
    margin: float  # m: forces begin at a distance of the sum of two shapes' margins
    # As in MJCF. Either of the first two asks for MuJoCo's soft contact.
    solref: ArrayLike | None
    solimp: ArrayLike | None
    solmix: float
    impratio: float  # of MuJoCo's pyramidal cone; 0 stands for its elliptic one
    # Sets of 32 bits. Two shapes touch if the group of either shares a bit with the other's mask.
    group: int
    mask: int
    # As in MJCF. A shape with a `condim` combines its friction by MuJoCo's rule.
    condim: int | None
    priority: int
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
    fields = Shape.checked(subject, extra, **plain)
    colour, condim = rest.get("colour"), rest.get("condim")
    if condim is None and fields["priority"]:
        raise ArgumentError(f"{subject}: a priority needs a condim")
    if condim is not None and checks.whole(f"{subject}: condim", condim, 1) not in CONDIMS:
        raise ArgumentError(f"{subject}: condim must be 1, 3, 4 or 6, not {condim}")
    return fields | {
        "softness": checked_softness(f"{subject}: ", rest.get("solref"), rest.get("solimp")),
        "firmness": checks.positive(f"{subject}: firmness", rest.get("firmness", 1.0)),
        "colour": None if colour is None else checks.colour(f"{subject}: colour", colour, 3),
        "visible": checks.flag(f"{subject}: visible", rest.get("visible", True)),
        "condim": condim or 0,
    }
