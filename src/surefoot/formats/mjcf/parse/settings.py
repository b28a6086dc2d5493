"""What `<compiler>` and `<option>` say about the whole model."""

import math
from dataclasses import dataclass

from surefoot.checks import Floats
from surefoot.formats.mjcf.parse.attributes import Attributes

PAIR_FRICTION = (1.0, 1.0, 0.005, 0.0001, 0.0001)  # two sliding, one torsional and two rolling
_SWITCHES = "contact equality limit frictionloss spring damper gravity actuation".split()  # noqa: SIM905
_SWITCHES += ["clampctrl", "filterparent", "refsafe", "constraint", "passive"]
_COVERED_BY = {
    "constraint": {"contact", "equality", "limit", "frictionloss"},
    "passive": {"spring", "damper"},
}


@dataclass(frozen=True)
class Settings:
    radians_per_unit: float
    euler_sequence: str
    infers_limits: bool
    inertia_from_geoms: str  # "true", "false" or "auto"
    inertia_groups: tuple[float, float]
    least_mass: float
    least_inertia: float
    balances_inertia: bool
    total_mass: float  # of no effect unless it is positive
    mesh_folder: str
    strips_paths: bool
    mesh_inertia: str
    gravity: Floats
    timestep: float
    disabled: frozenset[str]  # the flags that are off
    idle_groups: frozenset[float]  # of actuators
    overrides_contacts: bool
    forced_friction: Floats | None  # of every contact, written as a pair's
    fits_bounding_boxes: bool
    aligns_free_joints: bool
    fuses_static_bodies: bool
    sleeps: bool
    discards_looks: bool


def read_settings(compiler: Attributes, option: Attributes, flag: Attributes) -> Settings:
    """Each argument has a layer for every such element, so a later one changes what it names."""
    if compiler.choice("coordinate", ("local", "global"), "local") == "global":
        raise compiler.error("global coordinates are not read; save the file with MuJoCo 2.3.3")
    sequence = compiler.text("eulerseq", "xyz").strip()
    if len(sequence) != 3 or not set(sequence) <= set("xyzXYZ"):
        raise compiler.error(f"eulerseq={sequence!r} must be three of the letters xyzXYZ")
    if (timestep := option.number("timestep", 0.002)) <= 0:
        raise option.error(f"timestep must be positive, not {timestep:g}")
    disabled = {n for n in _SWITCHES if flag.choice(n, ("enable", "disable"), "enable") != "enable"}
    disabled.update(*(covered for name, covered in _COVERED_BY.items() if name in disabled))
    in_degrees = compiler.choice("angle", ("degree", "radian"), "degree") == "degree"
    lowest, highest = compiler.numbers("inertiagrouprange", 2, (0, 5))
    forced_friction = option.leading("o_friction", PAIR_FRICTION)
    overrides, sleeps = (
        flag.choice(name, ("enable", "disable"), "disable") == "enable"
        for name in ("override", "sleep")
    )
    return Settings(
        radians_per_unit=math.pi / 180 if in_degrees else 1.0,
        euler_sequence=sequence,
        infers_limits=compiler.is_true("autolimits", default=True),
        inertia_from_geoms=compiler.choice("inertiafromgeom", ("false", "true", "auto"), "auto"),
        inertia_groups=(lowest, highest),
        least_mass=compiler.number("boundmass", 0),
        least_inertia=compiler.number("boundinertia", 0),
        balances_inertia=compiler.is_true("balanceinertia"),
        total_mass=compiler.number("settotalmass", 0),
        mesh_folder=_mesh_folder(compiler),
        strips_paths=compiler.is_true("strippath"),
        mesh_inertia="exact" if compiler.is_true("exactmeshinertia") else "legacy",
        gravity=option.numbers("gravity", 3, (0, 0, -9.81)) * ("gravity" not in disabled) + 0.0,
        timestep=timestep,
        disabled=frozenset(disabled),
        idle_groups=frozenset(option.array("actuatorgroupdisable").tolist()),
        overrides_contacts=overrides,
        forced_friction=forced_friction if overrides else None,
        fits_bounding_boxes=compiler.is_true("fitaabb"),
        aligns_free_joints=compiler.is_true("alignfree"),
        fuses_static_bodies=compiler.is_true("fusestatic"),
        sleeps=sleeps,
        discards_looks=compiler.is_true("discardvisual"),
    )


def _mesh_folder(compiler: Attributes) -> str:
    compiler.skip("meshdir", "assetdir")
    folder = ""
    for layer in compiler.layers:
        folder = layer.attributes.get("meshdir", layer.attributes.get("assetdir", folder))
    return folder
