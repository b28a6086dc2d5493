"""Write the cameras and the lights."""

from typing import Any

import numpy as np

from surefoot.formats.mjcf.export.document import Document, placed, unless
from surefoot.geometry.pose import Pose


def add_cameras(document: Document) -> None:
    model = document.model
    for k, kind in enumerate(model.camera_types):
        view, size = model.camera_view[k], model.camera_resolution[k]
        lens: dict[str, Any] = {"fovy": view[1]}
        if view[0] or (model.camera_principal[k].any() and kind != "orthographic"):
            focal = size / view if view[0] else np.full(2, size[1] / view[1])
            lens = {
                "sensorsize": size,
                "focal": focal,
                "principal": model.camera_principal[k] * size,
            }
        elif kind != "orthographic":
            lens = {"fovy": np.degrees(2 * np.arctan(view[1] / 2))}
        document.add(
            document.bodies[model.camera_body[k]],
            "camera",
            **_mounted(document, "camera", k),
            **placed(model.camera_offset[k], model.camera_orientation[k]),
            projection=None if kind == "perspective" else kind,
            resolution=unless(size, 1),
            distortion=unless(model.camera_distortion[k]),
            **lens,
        )


def add_lights(document: Document) -> None:
    model = document.model
    headlight: dict[str, Any] | None = {"active": 0} if model.nlight else None
    for k, kind in enumerate(model.light_types):
        colours = {"diffuse": model.light_diffuse[k], "ambient": model.light_ambient[k]}
        if kind == "headlight":
            headlight = colours
            continue
        document.add(
            document.bodies[model.light_body[k]],
            "light",
            **_mounted(document, "light", k),
            **placed(model.light_offset[k]),
            **colours,
            type=kind,
            dir=-Pose(rotation=model.light_orientation[k]).matrix[:, 2],
            attenuation=unless(model.light_attenuation[k], (1, 0, 0)),
            cutoff=np.degrees(model.light_cutoff[k]),
            exponent=model.light_exponent[k],
            castshadow=bool(model.light_shadow[k]),
        )
    if headlight:
        document.add("visual", "headlight", **headlight)


def _mounted(document: Document, part: str, number: int) -> dict[str, str | None]:
    model = document.model
    name, mode, target = (
        getattr(model, f"{part}_{x}")[number] for x in ("names", "mode", "target")
    )
    return {
        "name": name,
        "mode": None if mode == "fixed" else mode,
        "target": model.body_names[target] if target >= 0 else None,
    }
