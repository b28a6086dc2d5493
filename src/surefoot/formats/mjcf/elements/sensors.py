"""Read the sensors. A frame sensor on a body, a geom or a camera gets a site of its own."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from surefoot.formats.mjcf.elements.bodies import Tree, weld_roots
from surefoot.formats.mjcf.parse.attributes import Attributes
from surefoot.formats.mjcf.parse.names import UnsupportedError
from surefoot.formats.mjcf.reading import Reading
from surefoot.geometry.pose import Pose
from surefoot.model.types import SENSOR_TYPES, SINGLE_AXIS_JOINTS

_TYPES = {
    "jointpos": "joint_position",
    "jointvel": "joint_velocity",
    "ballquat": "joint_position",
    "ballangvel": "joint_velocity",
    "tendonpos": "tendon_length",
    "tendonvel": "tendon_velocity",
    "actuatorfrc": "actuator_force",
    "framepos": "position",
    "framequat": "rotation",
    "framexaxis": "x_axis",
    "frameyaxis": "y_axis",
    "framezaxis": "z_axis",
    "framelinvel": "linear_velocity",
    "frameangvel": "angular_velocity",
    "subtreecom": "subtree_position",
    "subtreelinvel": "subtree_velocity",
    **{tag: tag for tag in ("velocimeter", "gyro", "accelerometer", "touch", "force", "torque")},
}
_FRAMES = ("site", "body", "xbody", "geom", "camera")
_OF_UNIT_LENGTH = ("ballquat", "framequat", "framexaxis", "frameyaxis", "framezaxis")


def add_sensors(reading: Reading, tree: Tree, capped: set[str]) -> None:
    """MuJoCo's sensors read the force of the `capped` actuators before it is cut."""
    for name in capped if reading.options.control is None else ():
        reading.names.leave_out("actuator", name, "is cut by its joint's actuatorfrcrange")
    frames = _Frames(reading, tree)
    for number, element in enumerate(reading.section("sensor")):
        with reading.if_supported(sensor := reading.open(element), exerts_force=False):
            name = reading.names.of(sensor, "sensor", f"{element.tag}{number}")
            _add_sensor(reading, frames, name, sensor)


def _add_sensor(reading: Reading, frames: "_Frames", name: str, sensor: Attributes) -> None:
    if sensor.number("delay", 0) or sensor.leading("interval", (0, 0))[0]:
        raise UnsupportedError("a sensor's delay and interval are not supported")
    if sensor.tag in ("rangefinder", "touch") and sensor.has("site"):
        site = reading.parts.sites[reading.names.referred(sensor, "site", "site")]
        frames.require_unfused(site.body, (shape.body for shape in reading.parts.shapes))
    if sensor.tag == "rangefinder":
        _add_range_finder(reading, name, sensor)
        return
    if (kind := _TYPES.get(sensor.tag)) is None:
        raise UnsupportedError(f"a sensor of type {sensor.tag!r} is not supported")
    target_kind, reference = SENSOR_TYPES[kind].target, None
    if not SENSOR_TYPES[kind].takes_reference:
        target = reading.names.referred(sensor, target_kind, target_kind)
    else:
        target = frames.site(sensor, "obj", axes_matter=sensor.tag in _OF_UNIT_LENGTH)
        if sensor.has("reftype") or sensor.has("refname"):
            reference = frames.site(sensor, "ref", axes_matter=True)
    if target_kind == "joint":
        suitable = ("ball",) if sensor.tag.startswith("ball") else SINGLE_AXIS_JOINTS
        if (found := reading.parts.joints[target].type) not in suitable:
            raise sensor.error(f"cannot read the {found} joint {target!r}")
    cutoff = sensor.number("cutoff", 0)
    cutoff = inf if not cutoff or sensor.tag in _OF_UNIT_LENGTH else cutoff
    reading.builder.add_sensor(name, kind, target, reference=reference, cutoff=cutoff)


def _add_range_finder(reading: Reading, name: str, sensor: Attributes) -> None:
    if sensor.has("camera") or sensor.text("data", "dist").split() != ["dist"]:
        raise UnsupportedError("a rangefinder is supported only on a site, for the distance")
    site = reading.names.referred(sensor, "site", "site")
    reading.builder.add_range_finder(name, site, far=sensor.number("cutoff", 0) or inf)
    reading.parts.sensors[name] = replace(reading.parts.sensors[name], type="rangefinder")


class _Frames:
    def __init__(self, reading: Reading, tree: Tree) -> None:
        self._reading, self._tree = reading, tree
        self._sites: dict[tuple[str, str], str] = {}

    def require_unfused(self, own: str, counted: Iterable[str]) -> None:
        """`counted` are the bodies that would change the reading, if they were one with `own`."""
        if not self._reading.settings.fuses_static_bodies:
            return
        fused = weld_roots(self._reading.parts)
        if any(other != own and fused[other] == fused[own] for other in counted):
            raise UnsupportedError(f"fusestatic would join its body {own!r} with another")

    def site(self, sensor: Attributes, role: str, axes_matter: bool) -> str:
        reading, kind = self._reading, sensor.choice(f"{role}type", _FRAMES)
        name = reading.names.referred(sensor, f"{role}name", kind.removeprefix("x"))
        if kind == "site":
            return name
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
        """Its body, its pose there, and whether its axes are computed principal ones."""
        if kind == "xbody":
            return name, Pose(), False
        if kind == "body":
            inertials = self._tree.inertials
            self.require_unfused(name, (body for body, each in inertials.items() if each.mass))
            return name, inertials[name].principal_frame, inertials[name].has_chosen_axes
        if kind == "camera":
            body, pose, is_fixed = self._tree.cameras[name]
            if not is_fixed:
                raise UnsupportedError(f"its camera {name!r} is not fixed to a body")
            return body, pose, False
        body, geom = self._tree.geoms[name]
        if geom.kind is None:
            raise UnsupportedError(f"the mesh of its geom {name!r} was not read")
        pose = geom.pose @ geom.mesh.mass_properties.principal_frame if geom.mesh else geom.pose
        return body, pose, bool(geom.mesh and geom.mesh.mass_properties.has_chosen_axes)
