"""Write the sites and the sensors."""

import math
from typing import Any

import numpy as np

from surefoot.formats.mjcf.elements.sensors import TYPES, UNIT_SENSORS
from surefoot.formats.mjcf.export.actuators import actuator_rows
from surefoot.formats.mjcf.export.document import Document, placed, unless
from surefoot.formats.mjcf.export.geoms import solid_size
from surefoot.model.model import Model
from surefoot.model.types import (
    ALL_SENSOR_TYPES,
    DISTANCE_SENSORS,
    MAX_HISTORY,
    SENSOR_FIELDS,
    SINGLE_AXIS_JOINTS,
    SUBJECT_SENSORS,
    WORLD_SENSORS,
)

_TAGS = {kind: tag for tag, kind in TYPES.items()}
_TAGS |= dict.fromkeys(("subtree_inside", "protrusion"), "insidesite")
_ATTRIBUTES = {"shape": "geom", "body": "body", "subtree": "subtree", "site": "site"}
_OF_JOINTS = {
    **{("joint_position", kind): "jointpos" for kind in SINGLE_AXIS_JOINTS},
    **{("joint_velocity", kind): "jointvel" for kind in SINGLE_AXIS_JOINTS},
    ("joint_position", "ball"): "ballquat",
    ("joint_velocity", "ball"): "ballangvel",
}
_FARTHEST = 1e9  # m, for a distance sensor, whose cutoff of 0 does not mean none


def add_sites(document: Document) -> None:
    model = document.model
    for k, kind in enumerate(model.site_types):
        document.add(
            document.bodies[model.site_body[k]],
            "site",
            name=model.site_names[k],
            type=None if kind == "sphere" else kind,
            size=solid_size(kind, model.site_size[k]),
            **placed(model.site_offset[k], model.site_orientation[k]),
        )


def drop_camera_sites(document: Document) -> None:
    """Remove the cameras' sites that nothing refers to, since `load` makes those again."""
    model, sections = document.model, map(document.element, ("tendon", "actuator", "sensor"))
    named = {x for section in sections for each in section.iter() for x in each.attrib.values()}
    for k in np.flatnonzero(model.site_camera >= 0):
        body, name = document.bodies[model.site_body[k]], model.site_names[k]
        if name not in named:
            body.remove(next(x for x in body.findall("site") if x.get("name") == name))


def add_sensors(document: Document) -> None:
    model = document.model
    if model.body_fused.any():
        fused = [model.body_names[k] for k in np.flatnonzero(model.body_fused)]
        document.lose("the fusing of bodies, which sensors see", *fused)
    fields = model.sensor_magnetic[np.array(model.sensor_types, str) == "magnetometer"]
    if len(fields):
        document.set("option", magnetic=fields[0])
    for k, (name, kind) in enumerate(zip(model.sensor_names, model.sensor_types, strict=True)):
        tag = _TAGS.get(kind)
        if kind in ("joint_position", "joint_velocity"):
            tag = _OF_JOINTS.get((kind, model.joint_types[model.sensor_target[k]]))
        if tag is None or (own := _attributes(document, k, tag)) is None:
            document.lose("the sensors that MJCF has no type for", name)
            continue
        if kind == "magnetometer" and (model.sensor_magnetic[k] != fields[0]).any():
            document.lose("a second magnetic field", name)
        cutoff = model.sensor_cutoff[k]
        if tag in UNIT_SENSORS and cutoff < 1:
            document.lose("the cutoff of an axis or a rotation", name)
        cutoff = min(cutoff, _FARTHEST) if kind in DISTANCE_SENSORS else cutoff
        has_cutoff = np.isfinite(cutoff) and tag not in UNIT_SENSORS
        own |= _history(document, k)
        document.add("sensor", tag, name=name, **own, cutoff=cutoff if has_cutoff else None)


def _history(document: Document, k: int) -> dict[str, Any]:
    """A sensor's delay. Our history may be shorter than the delay, but MuJoCo's must span it."""
    model = document.model
    if not (history := model.sensor_history[k]):
        return {}
    delay, interval = model.sensor_delay[k], model.sensor_interval[k]
    if (needed := math.ceil(delay / max(interval[0], document.timestep) - 1e-9)) > MAX_HISTORY:
        document.lose(f"a delay of more than {MAX_HISTORY} samples", model.sensor_names[k])
    return {
        "nsample": min(max(history, needed), MAX_HISTORY),
        "interp": model.sensor_interpolation[k],
        "delay": unless(delay),
        "interval": unless(interval),
    }


def _attributes(document: Document, sensor: int, tag: str) -> dict[str, Any] | None:
    """The attributes that say what a sensor reads, or None if MJCF cannot say it."""
    model, kind = document.model, document.model.sensor_types[sensor]
    on, number = ALL_SENSOR_TYPES[kind].target, model.sensor_target[sensor]
    own: dict[str, Any] = {}
    if kind in SENSOR_FIELDS:
        bits = model.sensor_fields[sensor]
        own["data"] = " ".join(x for bit, x in enumerate(SENSOR_FIELDS[kind]) if bits >> bit & 1)
    if kind in SUBJECT_SENSORS:
        subjects = _subjects(document, sensor)
        return None if subjects is None else subjects | own
    if kind in WORLD_SENSORS:
        return {"dim": model.sensor_count[sensor]} if kind == "user" else {}
    if on == "actuator" and number not in (rows[0] for rows in actuator_rows(model)):
        return None
    if kind == "tactile" or (kind == "subtree_inside" and model.body_mass[number]):
        return None
    on, target = (
        _site(model, number) if on == "site" else (on, getattr(model, f"{on}_names")[number])
    )
    reference = model.sensor_reference[sensor]
    if tag == "insidesite":
        return {"objtype": on, "objname": target, "site": model.site_names[reference]}
    if tag.startswith("frame"):
        seen_from = _site(model, reference) if reference >= 0 else (None, None)
        return {"objtype": on, "objname": target, "reftype": seen_from[0], "refname": seen_from[1]}
    if kind == "projection":
        return {"site": model.site_names[number], "camera": _site(model, reference)[1]}
    return {"site": model.site_names[number]} if on == "camera" and not own else {on: target} | own


def _site(model: Model, site: int) -> tuple[str, str]:
    if (camera := model.site_camera[site]) < 0:
        return "site", model.site_names[site]
    return "camera", model.camera_names[camera]


def _subjects(document: Document, sensor: int) -> dict[str, Any] | None:
    """A sensor's subjects as attributes, or None unless each side has at most one."""
    model, kind, sides = document.model, document.model.sensor_types[sensor], []
    for side in (0, 1):
        rows = np.flatnonzero((model.subject_sensor == sensor) & (model.subject_side == side))
        named = [row for row in rows if model.subject_types[row] != "any"]
        if len(named) > 1 or not len(rows):
            return None
        for row in named:
            on, part = _ATTRIBUTES[model.subject_types[row]], model.subject_part[row]
            names = model.site_names if on == "site" else model.body_names
            sides.append((on, side + 1, document.geom_name(part) if on == "geom" else names[part]))
    if kind == "protrusion":
        (on, _, name), (_, _, site) = sides
        on = "xbody" if on == "subtree" else on
        return {"objtype": on, "objname": name, "site": site, "enclosed": True}
    if kind != "contact":
        is_known = all(on != "subtree" for on, _, _ in sides)
        return {f"{on}{side}": name for on, side, name in sides} if is_known else None
    own = {"reduce": model.sensor_reduce[sensor], "num": model.sensor_count[sensor]}
    return {on if on == "site" else f"{on}{side}": name for on, side, name in sides} | own
