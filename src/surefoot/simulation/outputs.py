"""What one `step` or `measure` was asked for, and the outputs that are split by name."""

import itertools
from collections.abc import Iterator, KeysView, Mapping
from typing import Any

import numpy as np

from surefoot.errors import MissingKeyError, unknown_name
from surefoot.model.model import Model
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray


class Outputs:
    """The outputs of one `step` or `measure`, as attributes or by name. `dict` gives them all."""

    def __init__(self, **arrays: AnyArray) -> None:  # torch.compile cannot make a SimpleNamespace
        for name, array in arrays.items():
            setattr(self, name, array)

    def __repr__(self) -> str:
        return f"Outputs({', '.join(f'{name}={x!r}' for name, x in vars(self).items())})"

    def __getattr__(self, name: str) -> AnyArray:
        raise AttributeError(self._lack_of(name))

    def __getitem__(self, name: str) -> AnyArray:
        if name not in vars(self):
            raise MissingKeyError(self._lack_of(name))
        return vars(self)[name]

    def keys(self) -> KeysView[str]:
        """Their names."""
        return vars(self).keys()

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def _lack_of(self, name: str) -> str:
        held = ", ".join(vars(self)) or "none"
        return f"there is no output {name!r}, since outputs= asked for {held}"


class Named(dict[str, Any]):
    """A dict whose error for a missing key says `what` the keys name, and suggests one."""

    def __init__(self, what: str, entries: Mapping[str, Any], advice: str = "") -> None:
        super().__init__(entries)
        self._what, self._advice = what, advice

    def __missing__(self, name: str) -> Any:
        raise MissingKeyError(unknown_name(self._what, name, self) + self._advice)


# The outputs that the caller gets as a dict, each with the kind of part whose names are its keys.
NAMED_OUTPUTS = {"sensors": "sensor", "vertex_position": "deformable"}


def by_name(model: Model, output: str, values: AnyArray, trailing: int = 0) -> dict[str, AnyArray]:
    """Split the one array of an output in `NAMED_OUTPUTS` into a view for each name.

    The output's own axes come last in `values`, but for `trailing` more, such as a Jacobian's.
    """
    views = (_by_sensor if output == "sensors" else _by_deformable)(model, values, trailing)
    # PyTorch's and JAX's transformations look only into a plain dict.
    return Named(NAMED_OUTPUTS[output], views) if arrays.library_of([values]) == "numpy" else views


def _by_deformable(model: Model, positions: AnyArray, trailing: int) -> dict[str, AnyArray]:
    whole = (slice(None),) * (positions.ndim - 2 - trailing)
    starts = np.searchsorted(model.vertex_deformable, np.arange(model.ndeformable + 1)).tolist()
    spans = zip(model.deformable_names, itertools.pairwise(starts), strict=True)
    return {name: positions[*whole, start:stop] for name, (start, stop) in spans}


def _by_sensor(model: Model, readings: AnyArray, trailing: int) -> dict[str, AnyArray]:
    """Each view has its sensor's own shape."""
    spans = itertools.pairwise(itertools.accumulate(model.sensor_sizes.tolist(), initial=0))
    axis = readings.ndim - 1 - trailing
    before, after, whole = readings.shape[:axis], readings.shape[axis + 1 :], (slice(None),) * axis
    return {
        name: readings[*whole, start:stop].reshape((*before, *shape, *after))
        for name, shape, (start, stop) in zip(
            model.sensor_names, model.sensor_shapes, spans, strict=True
        )
    }
