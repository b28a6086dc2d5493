"""Let states, their outputs and paths pass through `jit`, `vmap` and `scan`."""

from collections.abc import Mapping
from typing import Any

import jax

from surefoot.simulation.outputs import Outputs
from surefoot.simulation.state import FIELDS, Path, State


def _plain(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """JAX looks only into a plain dict, and on NumPy's arrays `sensors` is a subclass."""
    return {name: dict(x) if isinstance(x, Mapping) else x for name, x in outputs.items()}


_register: Any = jax.tree_util.register_pytree_node
_register(
    State,
    lambda own: ([getattr(own, n) for n in (*FIELDS, "outputs")], (own.default_q, own.held_layout)),
    lambda fixed, parts: State(*parts[:-1], *fixed, (), parts[-1]),  # type: ignore[call-arg]
)
_register(Outputs, lambda own: ([_plain(vars(own))], None), lambda _, x: Outputs(**x[0]))
_register(Path, lambda own: ((own.final, _plain(own.series)), None), lambda _, x: Path(*x))
