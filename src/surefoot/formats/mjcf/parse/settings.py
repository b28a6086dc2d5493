"""What `<compiler>` and `<option>` say about the whole model."""

import math

from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.vocabulary import words
from surefoot.formats.xml.tree import Element
from surefoot.model.types import FRICTION_MIXES

GEOM_FRICTION = (1.0, 0.005, 0.0001)  # sliding, torsional and rolling
PAIR_FRICTION = (1.0, 1.0, 0.005, 0.0001, 0.0001)  # two sliding, one torsional and two rolling
_STATES = ("enable", "disable")
_SWITCHES = words(
    "contact equality limit frictionloss spring damper gravity actuation clampctrl filterparent "
    "refsafe constraint passive"
)
_COVERED_BY = {
    "constraint": {"contact", "equality", "limit", "frictionloss"},
    "passive": {"spring", "damper"},
}


class Settings:
    def __init__(self, compiler: Attributes, option: Attributes, flag: Attributes) -> None:
        """Each has a layer for every such element, so a later one changes only what it names."""
        if compiler.choice("coordinate", ("local", "global"), "local") == "global":
            raise compiler.error("global coordinates are not read; save the file with MuJoCo 2.3.3")
        self.euler_sequence = sequence = compiler.text("eulerseq", "xyz").strip()
        if len(sequence) != 3 or not set(sequence) <= set("xyzXYZ"):
            raise compiler.error(f"eulerseq={sequence!r} must be three of the letters xyzXYZ")
        in_degrees = compiler.choice("angle", ("degree", "radian"), "degree") == "degree"
        self.radians_per_unit = math.pi / 180 if in_degrees else 1.0
        self.infers_limits = compiler.is_true("autolimits", default=True)
        self.geom_inertia = compiler.choice("inertiafromgeom", ("false", "true", "auto"), "auto")
        self.inertia_groups = compiler.numbers("inertiagrouprange", 2, (0, 5))
        self.least_mass = compiler.number("boundmass", 0)
        self.least_inertia = compiler.number("boundinertia", 0)
        self.balances_inertia = compiler.is_true("balanceinertia")
        self.total_mass = compiler.number("settotalmass", 0)  # of no effect unless it is positive
        self.mesh_folder = _folder(compiler, "meshdir")
        self.texture_folder = _folder(compiler, "texturedir")
        self._strips_paths = compiler.is_true("strippath")
        self.mesh_inertia = "exact" if compiler.is_true("exactmeshinertia") else "legacy"
        self.fits_bounding_boxes = compiler.is_true("fitaabb")
        self.aligns_free_joints = compiler.is_true("alignfree")
        self.fuses_static_bodies = compiler.is_true("fusestatic")
        self.discards_visuals = compiler.is_true("discardvisual")

        off = {name for name in _SWITCHES if flag.choice(name, _STATES, "enable") == "disable"}
        self.disabled = off.union(*(_COVERED_BY.get(name, ()) for name in off))
        self.overrides_contacts = flag.choice("override", _STATES, "disable") == "enable"
        self.sleeps = flag.choice("sleep", _STATES, "disable") == "enable"

        self.timestep = option.number("timestep", 0.002)
        if self.timestep <= 0:
            raise option.error(f"timestep must be positive, not {self.timestep:g}")
        # Adding zero turns −0 into 0.
        self.gravity = option.numbers("gravity", 3, (0, 0, -9.81)) * ("gravity" not in off) + 0.0
        self.idle_groups = option.array("actuatorgroupdisable").tolist()
        friction = option.leading("o_friction", PAIR_FRICTION)
        self.forced_friction = friction if self.overrides_contacts else None  # of every contact
        if self.overrides_contacts and (friction < 0).any():
            raise option.error("o_friction must not be negative")
        self.friction_mix = option.choice("fricmix", FRICTION_MIXES, "max")
        self.mixes_in_series = option.choice("solmix", ("average", "series"), "average") == "series"

    def of(self, element: Element) -> "Settings":
        """The settings of the model that an element came from, which may be an attached one."""
        own: Settings = element.source.settings if element.source else self
        return own

    def asset_file(self, written: str) -> str:
        """An asset's `file` with forward slashes, and without its folders under `strippath`."""
        file = written.replace("\\", "/")
        return file.rpartition("/")[2] if self._strips_paths else file


def _folder(compiler: Attributes, name: str) -> str:
    compiler.skip(name, "assetdir")
    folder = ""
    for layer in compiler.layers:
        folder = layer.attributes.get(name, layer.attributes.get("assetdir", folder))
    return folder
