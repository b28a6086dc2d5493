"""Find the device that a name stands for, and trust a GPU only once it has given the CPU's bits."""

import re
from functools import cache

import numpy as np

from surefoot.compiler import Cpu, Cuda, Device, Precision
from surefoot.compiler.cache import cached
from surefoot.compiler.cuda.layout import lower
from surefoot.errors import ArgumentError, DeviceError
from surefoot.model.builder.scene import SceneBuilder
from surefoot.physics.features import Features
from surefoot.runtime.compilation import trace_kernel
from surefoot.simulation.adjoint import pull_back
from surefoot.simulation.calls import Stepwise, check_call
from surefoot.simulation.engine import DEFAULT_TOLERANCE, Engine
from surefoot.simulation.functions import Functions
from surefoot.simulation.kernels.control import Recipe
from surefoot.simulation.kernels.forward import forward
from surefoot.simulation.rollout import Rollout
from surefoot.simulation.state import at_rest

# That of the short scene's forward kernel.
_RECIPE = Recipe(Features(frozenset({"free", "revolute"})), (), (), Functions())


def find_device(device: object) -> Device:
    """`device` may be a name, PyTorch's device or one of the compiler's."""
    found = device if isinstance(device, Device) else named_device(device)
    return trusted(found) if type(found) is Cuda else found


def named_device(name: object) -> Cpu | Cuda:
    """Parse a device's name, without checking that it exists."""
    if str(name) == "cpu":
        return Cpu()
    if not (match := re.fullmatch(r"cuda(?::(\d{1,4}))?", str(name))):
        raise ArgumentError(f'device must be "cpu", "cuda" or such as "cuda:1", not {name!r}')
    return Cuda(int(match[1] or 0))


@cache
def trusted(gpu: Cuda) -> Cuda:
    """Raise unless the GPU gives the CPU's bits for a short scene.

    A success is remembered on disk, for this type of GPU, driver and generated code.
    """

    def compare(_: str) -> bytes:
        if _bits_of_short_scene(gpu) != _bits_of_short_scene(Cpu()):
            raise DeviceError(
                f"{gpu} ({gpu.driver}) does not give the CPU's bits for a short scene, so "
                "Surefoot will not use it; please report this"
            )
        return b"same"

    code = gpu.translate(lower(trace_kernel(Precision.FLOAT32, forward, _RECIPE)[0])[0])
    cached(f"the CPU's bits on {gpu.driver}, {gpu.driver.build}, for {code}", compare)
    return gpu


def _bits_of_short_scene(device: Device) -> bytes:
    """A box with a flap tumbles onto the ground. Its kernels are those of most legged robots."""
    scene = SceneBuilder()
    scene.add_ground()
    scene.add_body("box", position=(0, 0, 0.125))
    scene.add_joint("box", "free")
    scene.add_body("flap", "box", position=(0.125, 0, 0))
    scene.add_joint("flap", "revolute", axis=(0, 1, 0), limits=(-1, 1), friction=0.01)
    scene.add_actuator("flap", "position", kp=20, kd=1)
    for body in ("box", "flap"):
        scene.add_shape(body, "box", (0.1, 0.05, 0.05))
    model, single, worlds, controls = scene.build(), Precision.FLOAT32, 35, 20
    engine = Engine(model, 0.005, single, DEFAULT_TOLERANCE[single], device)
    v = np.sin(np.arange(worlds * model.nv)).reshape(worlds, -1)
    state = at_rest(model, np.tile(model.default_q, (worlds, 1))).replace(v=v)
    ctrls = np.cos(np.arange(controls))[:, None]
    call, given = check_call(engine, state, Stepwise(ctrls), 4, None, (), "all")
    rollout = Rollout(engine, call, given, recording=True)
    results = rollout.run()
    gradients = pull_back(rollout, {"q": results["q"]})
    return b"".join(array.tobytes() for array in (*results.values(), *gradients.values()))
