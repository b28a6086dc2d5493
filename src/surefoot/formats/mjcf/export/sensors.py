"""Write the sites and the sensors."""

import numpy as np

from surefoot.formats.mjcf.export.document import Document, placed
from surefoot.formats.mjcf.export.geoms import solid_size
from surefoot.model.types import ALL_SENSOR_TYPES, SINGLE_AXIS_JOINTS

_TAGS = {
    "tendon_length": "tendonpos",
    "tendon_velocity": "tendonvel",
    "actuator_force": "actuatorfrc",
    "position": "framepos",
    "rotation": "framequat",
    "x_axis": "framexaxis",
    "y_axis": "frameyaxis",
    "z_axis": "framezaxis",
    "linear_velocity": "framelinvel",
    "angular_velocity": "frameangvel",
    "subtree_position": "subtreecom",
    "subtree_velocity": "subtreelinvel",
    **{x: x for x in ("velocimeter", "gyro", "accelerometer", "touch", "force", "torque")},
    "rangefinder": "rangefinder",
}
_OF_JOINTS = {
    **{("joint_position", kind): "jointpos" for kind in SINGLE_AXIS_JOINTS},
    **{("joint_velocity", kind): "jointvel" for kind in SINGLE_AXIS_JOINTS},
    ("joint_position", "ball"): "ballquat",
    ("joint_velocity", "ball"): "ballangvel",
}
_OF_UNIT_LENGTH = ("ballquat", "framequat", "framexaxis", "frameyaxis", "framezaxis")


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


def add_sensors(document: Document) -> None:
    model = document.model
    for k, (name, kind) in enumerate(zip(model.sensor_names, model.sensor_types, strict=True)):
        on, number = ALL_SENSOR_TYPES[kind], model.sensor_target[k]
        is_on_joint = on.target == "joint"
        tag = _OF_JOINTS.get((kind, model.joint_types[number])) if is_on_joint else _TAGS.get(kind)
        if tag is None:
            document.lose("the sensors that MJCF has no type for", name)
            continue
        target = getattr(model, f"{on.target}_names")[number]
        subject = (
            {"objtype": "site", "objname": target} if on.takes_reference else {on.target: target}
        )
        if (reference := model.sensor_reference[k]) >= 0:
            subject |= {"reftype": "site", "refname": model.site_names[reference]}
        cutoff = model.sensor_cutoff[k]
        if tag in _OF_UNIT_LENGTH and cutoff < 1:
            document.lose("the cutoff of an axis or a rotation", name)
        has_cutoff = np.isfinite(cutoff) and tag not in _OF_UNIT_LENGTH
        document.add("sensor", tag, name=name, **subject, cutoff=cutoff if has_cutoff else None)
