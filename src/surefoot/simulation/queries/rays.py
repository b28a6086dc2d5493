"""Cast rays into a state."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.checks import Floats, Integers
from surefoot.compiler import in_default_mode
from surefoot.errors import ArgumentError
from surefoot.model.model import Model
from surefoot.physics.features import Features
from surefoot.physics.state import LARGEST_VALUE
from surefoot.simulation import arrays, calls
from surefoot.simulation.arrays import Reals
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels.rays import HIT_COLUMNS, CastArguments, ShadeArguments, cast, shade
from surefoot.simulation.queries.evaluation import zero_flagged
from surefoot.simulation.start import CheckedStart

NOT_DRAWABLE = "is NaN, beyond 1e9, or has a zero quaternion"


class Hits(NamedTuple):
    """What each ray meets first.

    Attributes:
        distance: (worlds, rays), in lengths of the ray's direction, or −1 if it meets nothing.
        shape: (worlds, rays): the shape's number, or −1. Cloth, solids and soil are numbered as in
            `Contacts`.
        normal: (worlds, rays, 3): the outward unit normal in world axes, or zero.
    """

    distance: Reals
    shape: Integers
    normal: Reals


class Shading(NamedTuple):
    """As in `ShadeArguments`."""

    lighting: Floats
    lights: int
    layers: int


def cast_rays(
    engine: Engine, state: object, origins: ArrayLike, directions: ArrayLike, params: object
) -> Hits:
    worlds = len((start := calls.check_start(engine, state, None))["q"])
    given = [arrays.constant("origins", origins), arrays.constant("directions", directions)]
    count = max((each.shape[-2] for each in given if each.ndim > 1), default=1)
    calls.require_memory_for(engine, start, "origins and directions", (count, 3), copies=12)
    for name, each in zip(("origins", "directions"), given, strict=True):
        arrays.require_shape(name, each, (worlds, count, 3), (count, 3), (3,))
        require_finite(name, each)
    if not given[1].any(axis=-1).all():
        raise ArgumentError("directions must not be zero")
    rays = np.concatenate([np.broadcast_to(each, (worlds, count, 3)) for each in given], axis=2)
    found = launch_rays(engine, state, params, rays)
    return Hits(found[..., 0], found[..., 1].astype(np.int64), found[..., 2:])


def is_drawable(model: Model, q: NDArray[Any]) -> NDArray[np.bool]:
    """Whether each of the positions (..., nq) can be drawn."""
    is_valid = (np.abs(q) < LARGEST_VALUE).all(axis=-1)
    for start in model.quaternion_starts:
        is_valid &= q[..., start : start + 4].any(axis=-1)
    return np.asarray(is_valid)


@in_default_mode
def launch_rays(
    engine: Engine,
    state: object,
    params: object,
    rays: NDArray[Any],
    shading: Shading | None = None,
) -> Reals:
    """The hit or the colour of each of the `rays`, (worlds, count, 6). Flagged worlds get 0."""
    (worlds, count, _), given = rays.shape, calls.check_start(engine, state, params)
    width = 3 if shading else HIT_COLUMNS
    calls.require_memory_for(engine, given, "an answer", (count, width))
    start = CheckedStart.of(engine, given := calls.constants(given))
    answer = engine.empty(worlds, count * width)
    columns = engine.put(rays.reshape(worlds, 6 * count))
    common = start.parameters, start.state, columns, answer, count
    whole = engine.features(start.overridden)
    # Only what rays depend on, so that more models share the kernel.
    features = Features(
        whole.joint_types,
        has_variants=whole.has_variants,
        deformables=whole.deformables,
        has_soil=whole.has_soil,
    )
    if shading:
        args = ShadeArguments(*common, engine.put(shading.lighting), shading.lights, shading.layers)
        engine.kernel(start.overridden, shade, features).launch(worlds, args, engine.all_threads())
    else:
        kernel = engine.kernel(start.overridden, cast, features)
        kernel.launch(worlds, CastArguments(*common), engine.all_threads())

    found, flags = np.asarray(answer), start.status & ~given["status"].astype(np.int32)
    zero_flagged(engine, found, flags, "Their answers are set to zero.")
    return found.reshape(worlds, count, width)


def require_finite(name: str, values: NDArray[Any]) -> None:
    """Raise unless all `values` are numbers below `LARGEST_VALUE`."""
    if not (np.abs(values) < LARGEST_VALUE).all():
        raise ArgumentError(f"{name} must not be NaN, infinite or beyond 1e9")
