"""Read the sensors. A frame sensor on a body, a geom or a camera gets a site of its own."""

from math import inf
from typing import Any

from surefoot.formats.mjcf.elements.bodies import Tree
from surefoot.formats.mjcf.elements.fusing import fuse_static_bodies, fused_inertial
from surefoot.formats.mjcf.elements.geoms import Geom, Geoms
from surefoot.formats.mjcf.elements.plugins import plugin_name
from surefoot.formats.mjcf.elements.taxels import taxels
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import Pose
from surefoot.model.builder.parts import WORLD, Subject
from surefoot.model.builder.sensors import unmeasured_shape
from surefoot.model.types import (
    ALL_SENSOR_TYPES,
    DISTANCE_SENSORS,
    INTERPOLATIONS,
    MAX_HISTORY,
    REDUCTIONS,
    SINGLE_AXIS_JOINTS,
    WORLD_SENSORS,
)

_SAME_NAMES = "velocimeter gyro accelerometer touch force torque magnetometer rangefinder contact"
TYPES = {
    "jointpos": "joint_position",
    "jointvel": "joint_velocity",
    "ballquat": "joint_position",
    "ballangvel": "joint_velocity",
    "tendonpos": "tendon_length",
    "tendonvel": "tendon_velocity",
    "actuatorfrc": "actuator_force",
    "actuatorpos": "actuator_length",
    "actuatorvel": "actuator_velocity",
    "jointactuatorfrc": "joint_actuator_force",
    "tendonactuatorfrc": "tendon_actuator_force",
    "framepos": "position",
    "framequat": "rotation",
    "framexaxis": "x_axis",
    "frameyaxis": "y_axis",
    "framezaxis": "z_axis",
    "framelinvel": "linear_velocity",
    "frameangvel": "angular_velocity",
    "framelinacc": "linear_acceleration",
    "frameangacc": "angular_acceleration",
    "subtreecom": "subtree_position",
    "subtreelinvel": "subtree_velocity",
    "subtreeangmom": "subtree_angular_momentum",
    "camprojection": "projection",
    "insidesite": "inside",
    "e_potential": "potential_energy",
    "e_kinetic": "kinetic_energy",
    **{
        f"{owner}limit{short}": f"{owner}_limit_{quantity}"
        for owner in ("joint", "tendon")
        for short, quantity in (("pos", "position"), ("vel", "velocity"), ("frc", "force"))
    },
    **{tag: tag for tag in (*_SAME_NAMES.split(), *DISTANCE_SENSORS, "clock", "user", "tactile")},
}
_FRAMES = ("site", "body", "xbody", "geom", "camera")
# Their readings have unit length, which a cutoff does not clip.
UNIT_SENSORS = ("ballquat", "framequat", "framexaxis", "frameyaxis", "framezaxis")

Arguments = dict[str, Any]  # of `add_sensor`


def add_sensors(reading: Reading, tree: Tree, geoms: Geoms) -> None:
    if not (elements := reading.section("sensor")):
        return
    reader = _SensorReader(reading, tree, geoms)
    for number, element in enumerate(elements):
        with reading.if_supported(sensor := reading.open(element), exerts_force=False):
            name = reading.names.of(sensor, "sensor", f"{element.tag}{number}")
            reading.builder.add_sensor(name, **reader.arguments(sensor), **_delay(reading, sensor))


def _delay(reading: Reading, sensor: Attributes) -> Arguments:
    """The arguments for a delay or an interval. Without either, no history is kept."""
    delay, interval = sensor.number("delay", 0), sensor.leading("interval", (0, 0))
    history, how = sensor.whole("nsample", 0), sensor.choice("interp", INTERPOLATIONS, "zoh")
    if not (delay or interval.any()):
        return {}
    if history < 1:
        raise sensor.error("a delay or an interval needs a positive nsample")
    if sensor.tag == "clock" or history > MAX_HISTORY:
        raise UnsupportedError(
            f"a clock cannot lag, nor any sensor keep over {MAX_HISTORY} samples"
        )
    if not interval[0] and delay > (longest := history * reading.settings.timestep) * (1 + 1e-9):
        reading.note("assumed", sensor.element, f"its nsample allows a delay of only {longest:g} s")
        delay = longest
    return {"delay": delay, "interval": interval, "history": history, "interpolation": how}


class _SensorReader:
    def __init__(self, reading: Reading, tree: Tree, geoms: Geoms) -> None:
        self._geoms = geoms
        self._reading, self._tree, self._referred = reading, tree, reading.names.referred
        self._owners = fuse_static_bodies(reading, tree)
        self._sites: dict[tuple[str, str], str] = {}

    def arguments(self, sensor: Attributes) -> Arguments:
        if sensor.tag == "plugin":
            plugin = plugin_name(self._reading, sensor.element)
            raise UnsupportedError(f"the plugin {plugin!r} is not supported")
        if (kind := TYPES.get(sensor.tag)) is None:
            raise UnsupportedError(f"a sensor of type {sensor.tag!r} is not supported")
        if (cutoff := sensor.number("cutoff", 0)) < 0:
            raise sensor.error("cutoff must not be negative")
        if kind in DISTANCE_SENSORS:
            return {"type": kind, "cutoff": cutoff} | self._distance(sensor)
        is_unclipped = not cutoff or sensor.tag in (*UNIT_SENSORS, "contact")
        return {"type": kind, "cutoff": inf if is_unclipped else cutoff} | self._own(sensor, kind)

    def _own(self, sensor: Attributes, kind: str) -> Arguments:
        match sensor.tag:
            case "contact":
                return self._contact(sensor)
            case "insidesite":
                return self._inside(sensor)
            case "rangefinder":
                _, site = self._one_of(sensor, ("site", "camera"))
                site = f"camera:{site}" if sensor.has("camera") else site
                return {"target": site, "data": sensor.text("data", "dist")}
            case "camprojection":
                camera = self._referred(sensor, "camera", "camera")
                site = self._referred(sensor, "site", "site")
                return {"target": site, "reference": f"camera:{camera}"}
            case "magnetometer":
                field = self._reading.option.numbers("magnetic", 3, (0, -0.5, 0))
                return {"target": self._referred(sensor, "site", "site"), "magnetic": field}
            case "tactile":
                geom, mesh = self._referred(sensor, "geom", "geom"), self._geoms.mesh_of(sensor)
                own: Arguments = {"taxels": taxels(mesh)}
                is_own = self._geom(geom)[1].mesh is mesh
                if not is_own and mesh.mass_properties.has_chosen_axes:
                    message = "its mesh's principal axes may point other ways than in MuJoCo"
                    self._reading.note("assumed", sensor.element, message)
                return own | {"target": self._site_on(sensor, "geom", geom, not is_own)}
            case "user":
                sensor.skip("objtype", "objname", "datatype", "needstage")
                if not (count := sensor.whole("dim", 0)):
                    raise UnsupportedError("it has no numbers")
                self._reading.note("assumed", sensor.element, "reads zeros, having no callback")
                return {"count": count}
        if sensor.tag.startswith("frame"):
            found = {"target": self._site(sensor, "obj", sensor.tag in UNIT_SENSORS)}
            if ALL_SENSOR_TYPES[kind].takes_reference and (
                sensor.has("reftype") or sensor.has("refname")
            ):
                found["reference"] = self._site(sensor, "ref", axes_matter=True)
            return found
        return {} if kind in WORLD_SENSORS else {"target": self._target(sensor, kind)}

    def _target(self, sensor: Attributes, kind: str) -> str:
        on = ALL_SENSOR_TYPES[kind].target
        target = self._referred(sensor, on, on)
        if on == "joint" and "limit" not in kind:
            suitable = ("ball",) if sensor.tag.startswith("ball") else SINGLE_AXIS_JOINTS
            if (found := self._reading.parts.joints[target].type) not in suitable:
                raise sensor.error(f"cannot read the {found} joint {target!r}")
        return target

    def _contact(self, sensor: Attributes) -> Arguments:
        sides = [[f"{kind}{side}" for kind in ("geom", "body", "subtree")] for side in "12"]
        target, reference = (
            self._subjects(*self._one_of(sensor, names)) if any(map(sensor.has, names)) else None
            for names in ([*sides[0], "site"], sides[1])
        )
        return {
            "target": target,
            "reference": reference,
            "data": sensor.text("data", "found"),
            "reduce": sensor.choice("reduce", REDUCTIONS, "none"),
            "count": sensor.whole("num", 1),
        }

    def _distance(self, sensor: Attributes) -> Arguments:
        target, reference = (
            self._subjects(*self._one_of(sensor, [f"{x}{side}" for x in ("geom", "body", "site")]))
            for side in "12"
        )
        self._require_measurable("distance", target + reference)
        return {"target": target, "reference": reference}

    def _inside(self, sensor: Attributes) -> Arguments:
        kind, zone = sensor.choice("objtype", _FRAMES), self._referred(sensor, "site", "site")
        name = self._referred(sensor, "objname", kind.removeprefix("x"))
        if sensor.is_true("enclosed"):
            if kind == "camera":
                raise sensor.error("a camera has no volume to enclose")
            subjects = self._subjects("subtree" if kind == "xbody" else kind, name)
            self._require_measurable("protrusion", subjects)
            return {"type": "protrusion", "target": subjects, "reference": f"site:{zone}"}
        if (
            kind == "body"
            and name != WORLD
            and not fused_inertial(self._tree, self._owners, name).mass
        ):
            return {"type": "subtree_inside", "target": name, "reference": zone}
        return {"target": self._site(sensor, "obj", axes_matter=False), "reference": zone}

    def _one_of(self, sensor: Attributes, names: Any) -> tuple[str, str]:
        """The kind and the name of the part that exactly one of these attributes gives."""
        if len(given := [name for name in names if sensor.has(name)]) != 1:
            raise sensor.error(f"takes exactly one of {', '.join(names)}")
        kind = given[0].rstrip("12")
        return kind, self._referred(sensor, given[0], "body" if kind == "subtree" else kind)

    def _subjects(self, kind: str, name: str) -> list[str]:
        if kind != "geom":
            return [f"{kind}:{name}"]
        self._geom(name)
        return [f"shape:{shape}" for shape in self._tree.shapes[name]]

    def _require_measurable(self, kind: str, names: list[str]) -> None:
        subjects = [Subject("", 0, *name.split(":", 1)) for name in names]
        if shape := unmeasured_shape(self._reading.parts, kind, subjects):
            raise UnsupportedError(f"it cannot measure a {shape}")

    def _site(self, sensor: Attributes, role: str, axes_matter: bool) -> str:
        kind = sensor.choice(f"{role}type", _FRAMES)
        name = self._referred(sensor, f"{role}name", kind.removeprefix("x"))
        if kind in ("site", "camera"):
            return name if kind == "site" else f"camera:{name}"
        return self._site_on(sensor, kind, name, axes_matter)

    def _site_on(self, sensor: Attributes, kind: str, name: str, axes_matter: bool) -> str:
        reading = self._reading
        body, pose, has_chosen_axes = self._frame(kind, name)
        if has_chosen_axes and axes_matter:
            message = f"the principal axes of {kind} {name!r} may point other ways than in MuJoCo"
            reading.note("assumed", sensor.element, message)
        if (kind, name) not in self._sites:
            self._sites[kind, name] = reading.builder.add_site(
                reading.names.new("site", f"{name}_{kind}"),
                body,
                position=pose.position,
                rotation=pose.rotation,
            )
        return self._sites[kind, name]

    def _frame(self, kind: str, name: str) -> tuple[str, Pose, bool]:
        """A frame's body, its pose there, and whether its axes may differ from MuJoCo's."""
        if kind == "xbody":
            return name, Pose(), False
        if kind == "body":
            inertial = fused_inertial(self._tree, self._owners, name)
            return name, inertial.principal_frame, inertial.has_chosen_axes
        body, geom = self._geom(name)
        pose = geom.pose @ geom.mesh.mass_properties.principal_frame if geom.mesh else geom.pose
        return body, pose, bool(geom.mesh and geom.mesh.mass_properties.has_chosen_axes)

    def _geom(self, name: str) -> tuple[str, Geom]:
        if self._tree.geoms[name][1].kind is None:
            raise UnsupportedError(f"the mesh of its geom {name!r} was not read")
        return self._tree.geoms[name]
