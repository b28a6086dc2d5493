"""Let states, their outputs and paths pass through `torch.vmap` and PyTorch's other transforms.

NumPy's arrays come out as tensors, since those transforms take nothing else. Failures stay behind.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import register_pytree_node

from surefoot.simulation.outputs import Outputs
from surefoot.simulation.state import FIELDS, Path, State


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    return torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value


def _state(parts: Any, fixed: Any) -> State:
    *fields, outputs = parts
    return State(*fields, *fixed, outputs=outputs)  # type: ignore[misc]


register_pytree_node(
    State,
    lambda own: (
        [*(_plain(getattr(own, name)) for name in FIELDS), own.outputs],
        (own.default_q, own.held_layout),
    ),
    _state,
)
register_pytree_node(
    Outputs,
    lambda own: ([_plain(vars(own))], None),
    lambda parts, _: Outputs(**next(iter(parts))),
)
register_pytree_node(
    Path, lambda own: ([own.final, _plain(own.series)], None), lambda parts, _: Path(*parts)
)
