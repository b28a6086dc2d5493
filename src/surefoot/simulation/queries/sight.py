"""Cast rays into a state, and make pictures of it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import checks
from surefoot.checks import Floats, Integers
from surefoot.compiler import in_default_mode
from surefoot.errors import ArgumentError
from surefoot.model.builder.ray_sensors import pixel_rays, require_within
from surefoot.model.default_pose import body_poses, body_trees
from surefoot.model.model import Model
from surefoot.model.types import SURFACES
from surefoot.physics.state import LARGEST_VALUE
from surefoot.runtime.status import Status, announce
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.rays import HIT_COLUMNS, CastArguments, cast
from surefoot.simulation.start import CheckedStart
from surefoot.simulation.state import at_rest

NOT_DRAWABLE = "is NaN, beyond 1e9, or has a zero quaternion"
_STRIPES = 64  # a picture is shared among so many copies of its world, to fill the lanes


class Hits(NamedTuple):
    """What each ray meets first.

    Attributes:
        distance: (worlds, rays), in lengths of the ray's direction, or −1 if it meets nothing.
        shape: (worlds, rays): the shape's number, or −1.
        normal: (worlds, rays, 3): the outward unit normal in world axes, or zero.
    """

    distance: Reals
    shape: Integers
    normal: Reals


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
    """

    width: int = 480
    height: int = 360
    azimuth: float = -1.0
    elevation: float = 0.35
    distance: float | None = None
    target: ArrayLike | None = None
    fov: float = 0.7


def cast_rays(
    engine: Engine, state: object, origins: ArrayLike, directions: ArrayLike, params: object
) -> Hits:
    worlds = len((start := calls.check_start(engine, state, None))["q"])
    given = [arrays.constant("origins", origins), arrays.constant("directions", directions)]
    count = max((each.shape[-2] for each in given if each.ndim > 1), default=1)
    calls.require_memory_for(engine, start, "origins and directions", (count, 3), copies=12)
    for name, each in zip(("origins", "directions"), given, strict=True):
        arrays.require_shape(name, each, (worlds, count, 3), (count, 3), (3,))
        _require_finite(name, each)
    if not given[1].any(axis=-1).all():
        raise ArgumentError("directions must not be zero")
    rays = np.concatenate([np.broadcast_to(each, (worlds, count, 3)) for each in given], axis=2)
    found = _cast(engine, state, params, rays, shades=False)
    return Hits(found[..., 0], found[..., 1].astype(np.int64), found[..., 2:])


@in_default_mode
def render(
    engine: Engine, state: object, world: int, camera: Camera, params: object
) -> NDArray[np.uint8]:
    if not isinstance(camera, Camera):
        raise ArgumentError(f"camera must be a Camera, not {type(camera).__name__}")
    given = calls.check_start(engine, state, params)
    world = checks.whole("world", world, 0, len(given["q"]) - 1)
    q = arrays.to_numpy("state.q", given["q"])[world]
    if not is_drawable(engine.model, q):
        raise ArgumentError(f"q of world {world} {NOT_DRAWABLE}")
    own = {n: arrays.to_numpy(f"params.{n}", x) for n, x in calls.params_of(given).items()}
    own = {n: x[world] if x.ndim > engine.default(n).ndim else x for n, x in own.items()}
    rays = _rays_of(camera, engine.model.replace(default_q=q), engine.model)
    pixels = camera.width * camera.height
    stripes = np.resize(rays, (math.ceil(pixels / _STRIPES), _STRIPES, 6)).swapaxes(0, 1)
    copies = at_rest(engine.model, np.tile(q, (_STRIPES, 1)))
    copies = copies.replace(held=arrays.to_numpy("state.held", given["held"])[world])
    colours = _cast(engine, copies, own, stripes, shades=True)[..., 2:].swapaxes(0, 1)
    image = colours.reshape(-1, 3)[:pixels].reshape(camera.height, camera.width, 3)
    return np.asarray(np.rint(255 * image), np.uint8)


def is_drawable(model: Model, q: NDArray[Any]) -> NDArray[np.bool]:
    """Whether each of the positions (..., nq) can be drawn."""
    is_valid = (np.abs(q) < LARGEST_VALUE).all(axis=-1)
    for start in model.quaternion_starts:
        is_valid &= q[..., start : start + 4].any(axis=-1)
    return np.asarray(is_valid)


@in_default_mode
def _cast(engine: Engine, state: object, params: object, rays: NDArray[Any], shades: bool) -> Reals:
    """The kernel's columns for each of the `rays`, (worlds, count, 6). A flagged world's are 0."""
    (worlds, count, _), given = rays.shape, calls.check_start(engine, state, params)
    calls.require_memory_for(engine, given, "an answer", (count, HIT_COLUMNS))
    start = CheckedStart.of(engine, given := calls.constants(given))
    answer, columns = engine.empty(worlds, count * HIT_COLUMNS), rays.reshape(worlds, 6 * count)
    args = CastArguments(start.parameters, start.state, engine.put(columns), answer, count, shades)
    kernel = engine.kernel(start.overridden, cast, engine.features(start.overridden))
    kernel.launch(worlds, args, engine.all_threads())

    found, flags = np.asarray(answer), start.status & ~given["status"].astype(np.int32)
    flags[(flags == 0) & ~np.isfinite(found).all(axis=1)] = Status.BAD_OUTPUT
    found[flags != 0] = 0
    announce(flags, "Their answers are set to zero.", engine.on_failure)
    return found.reshape(worlds, count, HIT_COLUMNS)


def _require_finite(name: str, values: NDArray[Any]) -> None:
    """Otherwise the query would flag the worlds for a bad control."""
    if not (np.abs(values) < LARGEST_VALUE).all():
        raise ArgumentError(f"{name} must not be NaN, infinite or beyond 1e9")


def _rays_of(camera: Camera, posed: Model, model: Model) -> Floats:
    turn, rise = (checks.number(name, getattr(camera, name)) for name in ("azimuth", "elevation"))
    require_within("elevation", rise, turns=0.25)
    back = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
    right = np.array([-np.sin(turn), np.cos(turn), 0])
    directions = pixel_rays("", camera.width, camera.height, camera.fov)
    directions = directions.reshape(-1, 3) @ [right, np.cross(back, right), back]
    followed = int(model.joint_body[0]) if model.nv else 0
    target = body_poses(posed)[followed].position if camera.target is None else camera.target
    distance = camera.distance
    if distance is None:
        distance = 1.1 * _radius(model, followed) / np.sin(camera.fov / 2)
    eye = checks.finite("target", target, (3,)) + checks.positive("distance", distance) * back
    _require_finite("the camera's place", eye)
    return np.hstack([np.broadcast_to(eye, directions.shape), directions])


def _radius(model: Model, body: int) -> float:
    """Of a ball round a body that holds all that moves, in the default pose."""
    poses, moves = body_poses(model), (body_trees(model) > 0) | (body == 0)
    reaches = [
        np.linalg.norm(poses[owner].apply(offset) - poses[body].position) + size.max()
        for owner, offset, size, kind in zip(
            model.shape_body, model.shape_offset, model.shape_size, model.shape_types, strict=True
        )
        if moves[owner] and kind not in SURFACES
    ]
    return float(max(reaches, default=0)) or 1.0
