"""A model's own lights and cameras in the viewer."""

from typing import Any

import numpy as np
import viser

from surefoot.checks import Floats
from surefoot.model.model import Model
from surefoot.model.tracking import mounted_pose
from surefoot.view.frames import Frame

FREE = "(free)"  # the view that the user orbits
_FAR = 50.0  # m: where a directional light stands. It shines towards the origin.
_LEAST_SURROUNDINGS = 0.3  # of viser's own, which stand for the headlight and the ambient light


class Lights:
    def __init__(self, api: viser.SceneApi, model: Model) -> None:
        self._model, self._handles = model, dict[int, Any]()
        self._shadow: tuple[int, viser.DirectionalLightHandle] | None = None
        if not model.nlight:
            return
        is_headlight = np.array(model.light_types) == "headlight"
        even = model.light_ambient.sum(axis=0) + model.light_diffuse[is_headlight].sum(axis=0)
        api.configure_default_lights(enabled=False)
        api.configure_environment_map(
            environment_intensity=float(np.clip(even.mean(), _LEAST_SURROUNDINGS, 1))
        )
        for k in np.flatnonzero(~is_headlight & model.light_diffuse.any(axis=1)).tolist():
            self._handles[k] = _add_light(api, model, k)
        # viser lets a surface shadow itself, so only a faint twin of one light casts any.
        for k in [k for k in self._handles if model.light_shadow[k]][:1]:
            self._shadow = k, api.add_light_directional("/shadow", intensity=0.1, cast_shadow=True)

    def draw(self, frame: Frame) -> None:
        poses = frame.all_poses() if self._handles else []
        for k, handle in self._handles.items():
            pose = mounted_pose(self._model, "light", k, poses)
            if self._model.light_types[k] == "directional":
                handle.position = _FAR * pose.matrix[:, 2]
            else:
                handle.position, handle.wxyz = pose.position, pose.rotation
            if self._shadow and self._shadow[0] == k:
                self._shadow[1].position = _FAR * pose.matrix[:, 2]


def _add_light(api: viser.SceneApi, model: Model, number: int) -> Any:
    kind, brightest = model.light_types[number], float(model.light_diffuse[number].max())
    own: dict[str, Any] = {
        "color": tuple(round(255 * x / brightest) for x in model.light_diffuse[number].tolist()),
        "intensity": np.pi * brightest,  # a matt surface gives back 1 / π
    }
    if kind == "directional":
        return api.add_light_directional(f"/light {number}", **own)
    # viser has one power of the distance, so the greatest term stands for the three.
    terms = model.light_attenuation[number]
    own |= {"decay": float(terms.argmax()), "intensity": own["intensity"] / float(terms.max() or 1)}
    if kind == "point":
        return api.add_light_point(f"/world/light {number}", **own)
    own["angle"] = float(min(model.light_cutoff[number], np.pi / 2))
    own["penumbra"] = float(min(model.light_exponent[number] / 10, 1))
    return api.add_light_spot(f"/world/light {number}", **own)


class Cameras:
    """Points every open page through one of the model's cameras, or back to the free view."""

    def __init__(
        self, server: viser.ViserServer, model: Model, distance: float, shown: str
    ) -> None:
        """`distance`, in m, is about that to the robot. `shown` is the pages' camera so far."""
        self._server, self._model, self._distance, self._shown = server, model, distance, shown

    def draw(self, chosen: str, frame: Frame, shift: Floats) -> None:
        """The world is drawn moved by `shift`."""
        if chosen == self._shown == FREE:
            return
        first, self._shown = self._server.initial_camera, chosen
        view: tuple[Any, ...] = first.position, first.look_at, (0, 0, 1), first.fov
        if chosen != FREE:
            number = self._model.camera_names.index(chosen)
            pose = mounted_pose(self._model, "camera", number, frame.all_poses())
            height = self._model.camera_view[number, 1]  # of the view, 1 m ahead
            if self._model.camera_types[number] == "orthographic":
                height /= self._distance
            eye, (_, up, back) = pose.position + shift, pose.matrix.T
            view = eye, eye - self._distance * back, up, float(2 * np.arctan(height / 2))
        for client in self._server.get_clients().values():
            camera = client.camera
            camera.position, camera.look_at, camera.up_direction, camera.fov = view
