"""Run the reference scenes, and compare their bits with those recorded for this release.

The digests show only that two machines agree. Whether they are right is for the tests to show.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot import ops
from surefoot.checks import Floats
from surefoot.compiler import Device
from surefoot.model.model import Model
from surefoot.physics.outputs import OUTPUTS
from surefoot.simulation.functions import BodyView, WorldView
from surefoot.simulation.outputs import NAMED_OUTPUTS
from surefoot.simulation.simulator import Simulator

REFERENCE = Path(__file__).parent / "reference"  # the exact models, and "digests.json"
_WORLDS = 19  # no multiple of a SIMD width, so the last block is partly empty


def _controller(world: WorldView) -> Any:
    return 20 * ops.tanh(
        world.ctrl + ops.sin(world.q) - ops.atan2(world.v, 2 + ops.cos(world.time))
    )


def _force_field(world: WorldView, body: BodyView) -> Any:
    return -world.params["drag"] * ops.norm(body.velocity) * body.velocity


def _cost(world: WorldView) -> Any:
    # The exponential reaches into the subnormal numbers of both precisions.
    return ops.exp(-400 * world.v[1] ** 2) * ops.log(2 + world.q[0] ** 2)


class Scene(NamedTuple):
    dt: float
    controls: int
    amplitude: float  # of the random controls
    functions: dict[str, Any]


SCENES = {
    "quadruped": Scene(0.02, 50, 3.0, {}),  # topples and splits its steps
    "menagerie": Scene(0.005, 100, 1.0, {}),  # every joint, shape and cost
    "pile": Scene(0.005, 40, 0.0, {}),  # every shape on the others, on a height field
    "tangle": Scene(0.01, 25, 3.0, {}),  # the quadruped, with its legs in one another's way
    "beads": Scene(0.005, 40, 0.0, {}),  # particles on springs, which bounce
    "machine": Scene(0.005, 30, 1.0, {}),  # tendons, constraints, filters and sensors
    "soft": Scene(0.005, 12, 0.0, {}),  # a cable, a cloth, a solid and a wheel, on soil
    "cartpole": Scene(
        0.01,
        100,
        1.0,
        {
            "controller": _controller,
            "force_field": _force_field,
            "cost": _cost,
            "user_params": {"drag": 0.125},
        },
    ),
}


def _noise(label: str, *shape: int) -> Floats:
    """Multiples of 2⁻¹⁵ in [−1, 1), from a hash, so that they do not depend on NumPy's version."""
    raw = hashlib.shake_128(label.encode()).digest(2 * math.prod(shape))
    return np.asarray(np.frombuffer(raw, "<i2").reshape(shape) / 2.0**15)


def _seeds(series: dict[str, Any]) -> dict[str, Floats]:
    """Only the first few controls are seeded, since a chaotic gradient would overflow float32."""
    seeds = {name: _noise(name, *array.shape) for name, array in series.items() if name != "parts"}
    return {name: np.concatenate([seed[:15], 0 * seed[15:]]) for name, seed in seeds.items()}


def scene_digest(
    name: str, dtype: str, device: str | Device = "cpu", threads: int | None = None
) -> str:
    """A hash of a scene's states, outputs and gradients."""
    scene, model = SCENES[name], Model.load(REFERENCE / f"{name}.npz")
    sim = Simulator(model, scene.dt, dtype, device, threads, on_failure="raise", **scene.functions)
    state = sim.state(v=_noise("v", _WORLDS, model.nv))
    ctrls = scene.amplitude * _noise("ctrls", scene.controls, _WORLDS, model.nu)
    params = {
        "gravity": model.gravity,
        "shape_friction": 1 + _noise("friction", _WORLDS, model.nshape) / 2,
    }
    path, tape = sim.record(state, ctrls, 2, params=params, outputs=OUTPUTS)
    series = {name: array for name, array in path.series.items() if name not in NAMED_OUTPUTS}
    named = {name: path.series[name] for name in NAMED_OUTPUTS}
    grads = tape.backward(final=None, **{n: _seeds(x) for n, x in named.items()}, **_seeds(series))
    results = [series[name] for name in sorted(series)]
    results += [array for each in named.values() for array in each.values()]
    results += [grads.q, grads.v, grads.act, grads.ctrl]
    results += [grads.params[name] for name in sorted(params)]
    return hashlib.sha256(b"".join(array.tobytes() for array in results)).hexdigest()


class Result(NamedTuple):
    scene: str
    found: str
    expected: str


def recorded(name: str, dtype: str) -> str:
    digests: dict[str, str] = json.loads((REFERENCE / "digests.json").read_text())
    return digests.get(f"{name} {dtype}", "")


def check(device: str | Device = "cpu", threads: int | None = None) -> Iterator[Result]:
    for name in SCENES:
        for dtype in ("float32", "float64"):
            found = scene_digest(name, dtype, device, threads)
            yield Result(f"{name} {dtype}", found, recorded(name, dtype))
