"""Make a picture of one world."""

import math
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import checks
from surefoot.checks import Floats
from surefoot.compiler import in_default_mode
from surefoot.errors import ArgumentError
from surefoot.formats.meshes.drawn import with_visuals_as_shapes
from surefoot.geometry import lenses
from surefoot.geometry.pose import Pose
from surefoot.model.builder.ray_sensors import pixel_rays, require_within
from surefoot.model.default_pose import body_poses, body_trees
from surefoot.model.model import Model
from surefoot.model.tracking import mounted_pose
from surefoot.model.types import SURFACES
from surefoot.physics.held import MOCAP_SIZE
from surefoot.simulation import arrays, calls
from surefoot.simulation.engine import Engine
from surefoot.simulation.queries.rays import (
    NOT_DRAWABLE,
    Shading,
    is_drawable,
    launch_rays,
    require_finite,
)
from surefoot.simulation.state import at_rest

_STRIPES = 64  # a picture is shared among so many copies of its world, to fill the lanes
_LAYERS = 5  # a model's camera may be inside its own robot
# The only light in most files is a spotlight on the robot, which would leave the scene dark.
_LEAST_AMBIENT = 0.25
# The parameters that change a picture.
_OF_BODIES = "body_offset", "body_orientation", "body_com"
_OF_SHAPES = "shape_offset", "shape_orientation", "shape_size", "shape_geometry"
_drawing: WeakKeyDictionary[Engine, Engine] = WeakKeyDictionary()  # see `_of_visuals`


class Camera(NamedTuple):
    """A view of a whole world, from an eye that looks at a target.

    Attributes:
        width: Of the picture, in pixels.
        height: Likewise.
        azimuth: Of the eye as seen from the target, in rad from the x axis towards y.
        elevation: Of the eye, in rad above the horizontal.
        distance: From the eye to the target, in m. None shows all that moves in the default pose.
        target: (3,), in m, in the world's frame. None follows the first moving body.
        fov: The vertical field of view, in rad.
        name: Of one of the model's cameras, to look through. Only the width and height then count.
    """

    width: int = 480
    height: int = 360
    azimuth: float = -1.0
    elevation: float = 0.35
    distance: float | None = None
    target: ArrayLike | None = None
    fov: float = 0.7
    name: str | None = None


@in_default_mode
def render(
    engine: Engine,
    state: object,
    world: int,
    camera: Camera | str,
    params: object,
    shapes: str = "visual",
) -> NDArray[np.uint8]:
    model, camera = engine.model, _checked_camera(engine.model, camera)
    given = calls.check_start(engine, state, params)
    world = checks.whole("world", world, 0, len(given["q"]) - 1)
    q, act, held = (arrays.to_numpy(f"state.{n}", given[n])[world] for n in ("q", "act", "held"))
    if not is_drawable(model, q):
        raise ArgumentError(f"q of world {world} {NOT_DRAWABLE}")
    own = {n: _of_world(engine, n, x, world) for n, x in calls.params_of(given).items()}
    posed = _posed(model, q, held, own)
    if checks.one_of("shapes", shapes, ("visual", "collision")) == "visual" and model.visuals:
        engine, own = _of_visuals(engine, own)
    poses = body_poses(posed)
    if camera.name is None:
        (rays, ahead), layers = _rays_of(camera, poses, engine.model), 1
    else:
        (rays, ahead), layers = _rays_through(camera, poses, posed), _LAYERS
    pixels = camera.width * camera.height
    stripes = np.resize(rays, (math.ceil(pixels / _STRIPES), _STRIPES, 6)).swapaxes(0, 1)
    copies = at_rest(model, np.tile(q, (_STRIPES, 1))).replace(act=act, held=held)
    shading = Shading(_lighting(posed, poses, ahead), model.nlight or -1, layers)
    colours = launch_rays(engine, copies, own, stripes, shading).swapaxes(0, 1)
    image = colours.reshape(-1, 3)[:pixels].reshape(camera.height, camera.width, 3)
    return np.asarray(np.rint(255 * image), np.uint8)


def _checked_camera(model: Model, camera: Camera | str) -> Camera:
    """A name alone takes the size that the model's camera has, if it has one."""
    if not isinstance(camera, Camera | str):
        raise ArgumentError(f"camera must be a Camera or a name, not {type(camera).__name__}")
    name = camera if isinstance(camera, str) else camera.name
    if name is not None:
        checks.one_of("camera", name, model.camera_names)
    if isinstance(camera, Camera):
        return camera
    width, height = model.camera_resolution[model.camera_names.index(camera)].tolist()
    return Camera(width, height, name=name) if width * height > 1 else Camera(name=name)


def _of_world(engine: Engine, name: str, value: object, world: int) -> NDArray[Any]:
    """One world's value of an overridden parameter, in the parameter's whole shape."""
    array, shape = arrays.to_numpy(f"params.{name}", value), engine.default(name).shape
    return np.broadcast_to(array[world] if array.ndim > len(shape) else array, shape)


def _posed(model: Model, q: Floats, held: Floats, params: dict[str, Any]) -> Model:
    """The model whose default pose is this world's."""
    tables = {n: np.array(params.get(n, getattr(model, n)), float) for n in _OF_BODIES}
    mocap = held[: MOCAP_SIZE * model.nmocap].reshape(-1, MOCAP_SIZE)
    tables["body_offset"][model.mocap_bodies] = mocap[:, :3]
    tables["body_orientation"][model.mocap_bodies] = mocap[:, 3:7]
    return model.replace(default_q=q, **tables)


def _of_visuals(engine: Engine, params: dict[str, Any]) -> tuple[Engine, dict[str, Any]]:
    """An engine whose shapes are what is drawn, and the parameters that matter to it."""
    if engine not in _drawing:
        drawn = with_visuals_as_shapes(engine.model)
        _drawing[engine] = replace(engine, model=drawn, traced={}, user_params={})
    drawn, own = _drawing[engine].model, engine.model.nshape
    kept = {name: params[name] for name in _OF_BODIES if name in params}
    for name in params.keys() & _OF_SHAPES:
        kept[name] = np.concatenate([params[name], getattr(drawn, name)[own:]])
    return _drawing[engine], kept


def _lighting(model: Model, poses: list[Pose], ahead: Floats) -> Floats:
    """The ambient light and then each light, as `ShadeArguments.lighting` lays them out."""
    rows = [np.maximum(model.light_ambient.sum(axis=0), _LEAST_AMBIENT)]
    for k, kind in enumerate(model.light_types):
        pose, is_spot = mounted_pose(model, "light", k, poses), kind == "spot"
        rows += [pose.position, ahead if kind == "headlight" else -pose.matrix[:, 2]]
        cone = (np.cos(model.light_cutoff[k]), model.light_exponent[k]) if is_spot else (-2, 0)
        is_distant = kind in ("directional", "headlight")
        rows += [model.light_diffuse[k], model.light_attenuation[k]]
        rows.append([is_distant, *cone, model.light_shadow[k]])
    return np.concatenate(rows)


def _rays_through(camera: Camera, poses: list[Pose], model: Model) -> tuple[Floats, Floats]:
    """Like `_rays_of`, for one of the model's cameras."""
    number = model.camera_names.index(str(camera.name))
    pose, (across, high) = mounted_pose(model, "camera", number, poses), model.camera_view[number]
    # From −0.5 to 0.5 of the height, to the right and upwards.
    x, y, _ = pixel_rays("", camera.width, camera.height, 2 * np.arctan(0.5)).reshape(-1, 3).T
    aspect, (left, up) = camera.width / camera.height, model.camera_principal[number]
    x, y = (x / aspect + left) * (across or high * aspect), (y - up) * high
    lens, distortion = model.camera_types[number], model.camera_distortion[number]
    origins, directions = lenses.rays(lens, x, y, distortion)
    require_finite("the camera's place", pose.position)
    turn = pose.matrix.T
    return np.hstack([pose.position + origins @ turn, directions @ turn]), -turn[2]


def _rays_of(camera: Camera, poses: list[Pose], model: Model) -> tuple[Floats, Floats]:
    """Each pixel's origin and direction, and the way that the camera looks."""
    turn, rise = (checks.number(name, getattr(camera, name)) for name in ("azimuth", "elevation"))
    require_within("elevation", rise, turns=0.25)
    back = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    directions = pixel_rays("", camera.width, camera.height, camera.fov)
    directions = directions.reshape(-1, 3) @ [right, np.cross(back, right), back]
    followed = int(model.joint_body[0]) if model.nv else 0
    target = poses[followed].position if camera.target is None else camera.target
    if camera.target is None and followed in model.vertex_body:
        target = np.mean([poses[body].position for body in model.vertex_body], axis=0)
    distance = camera.distance
    if distance is None:
        distance = 1.1 * _radius(model, followed) / np.sin(camera.fov / 2)
    eye = checks.finite("target", target, (3,)) + checks.positive("distance", distance) * back
    require_finite("the camera's place", eye)
    return np.hstack([np.broadcast_to(eye, directions.shape), directions]), -back


def _radius(model: Model, body: int) -> float:
    """The radius of a ball about `body` that holds all that moves, in the default pose."""
    poses, moves = body_poses(model), (body_trees(model) > 0) | (body == 0)
    reaches = [
        np.linalg.norm(poses[owner].apply(offset) - poses[body].position) + size.max()
        for owner, offset, size, kind in zip(
            model.shape_body, model.shape_offset, model.shape_size, model.shape_types, strict=True
        )
        if moves[owner] and kind not in SURFACES
    ]
    reaches += [np.linalg.norm(poses[x].position - poses[body].position) for x in model.vertex_body]
    return float(max(reaches, default=0)) or 1.0
