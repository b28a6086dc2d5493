"""The PTX of every kernel that a simulator may launch, for reading or for assembling elsewhere."""

from collections.abc import Callable, Hashable
from functools import partial

from surefoot.compiler.cuda.layout import lower
from surefoot.compiler.cuda.ptx import to_ptx
from surefoot.runtime.compilation import trace_kernel
from surefoot.runtime.launcher import NO_OVERRIDES
from surefoot.simulation import housekeeping
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import queries
from surefoot.simulation.kernels.backward import backward
from surefoot.simulation.kernels.control import Recipe
from surefoot.simulation.kernels.forward import forward

_QUERIES = (
    queries.acceleration, queries.inverse_dynamics, queries.mass_matrix, queries.body_poses,
    queries.body_jacobian
)  # fmt: skip
_HOUSEKEEPING = (
    housekeeping.mark_bad_state,
    housekeeping.mark_faults,
    housekeeping.mark_crossed_limits,
    housekeeping.mark_excess,
    housekeeping.copy_unmarked,
    housekeeping.add,
)


def kernels_as_ptx(engine: Engine, architecture: str) -> dict[str, Callable[[], str]]:
    """For each kernel's name, a function that gives its PTX, without `outputs` and `forces`."""
    features = engine.features(NO_OVERRIDES)
    recipe = Recipe(features, (), False, engine.functions)

    def compiled(kernel: Callable[..., object], *options: Hashable) -> str:
        return to_ptx(lower(trace_kernel(engine.precision, kernel, *options)[0])[0], architecture)

    return {
        "forward": partial(compiled, forward, recipe),
        "backward": partial(compiled, backward, recipe, False),
        "backward_with_parameters": partial(compiled, backward, recipe, True),
        **{query.__name__: partial(compiled, query, features) for query in _QUERIES},
        **{kernel.__name__: partial(compiled, kernel) for kernel in _HOUSEKEEPING},
    }
