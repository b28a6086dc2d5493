"""The PTX of every kernel that a simulator may launch, for reading or for assembling elsewhere."""

from collections.abc import Callable
from functools import partial

from surefoot.compiler import trace
from surefoot.compiler.cuda.layout import lower
from surefoot.compiler.cuda.ptx import to_ptx
from surefoot.physics import queries
from surefoot.simulation.engine import Engine
from surefoot.simulation.kernels import housekeeping
from surefoot.simulation.kernels.backward import backward
from surefoot.simulation.kernels.control import Recipe
from surefoot.simulation.kernels.forward import forward

_QUERIES = (
    queries.acceleration, queries.inverse_dynamics, queries.mass_matrix, queries.body_poses,
    queries.body_jacobian
)  # fmt: skip
_HOUSEKEEPING = (
    housekeeping.mark_unsound_state,
    housekeeping.mark_faults,
    housekeeping.mark_crossed_limits,
    housekeeping.mark_excess,
    housekeeping.copy_unmarked,
    housekeeping.add,
)


def kernels_as_ptx(engine: Engine, architecture: str) -> dict[str, Callable[[], str]]:
    """For each kernel's name, a function that gives its PTX, without `outputs` and `forces`."""
    features = engine.features(frozenset())
    recipe = Recipe(features, (), False, engine.functions)
    programs: dict[str, Callable[[], object]] = {
        "forward": partial(forward, recipe),
        "backward": partial(backward, recipe, by_parameters=False),
        "backward_with_parameters": partial(backward, recipe, by_parameters=True),
        **{query.__name__: partial(query, features) for query in _QUERIES},
        **{program.__name__: program for program in _HOUSEKEEPING},
    }

    def compiled(program: Callable[[], object]) -> str:
        return to_ptx(lower(trace(program, engine.precision))[0], architecture)

    return {name: partial(compiled, program) for name, program in programs.items()}
