"""Read and change the mocap bodies and the switches in a state's `held`, in any array library."""

from typing import NamedTuple

import numpy as np

from surefoot.model.model import Model
from surefoot.physics.held import LATCH, MOCAP_SIZE, SWITCH_SIZE, default_held
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray


class HeldLayout(NamedTuple):
    """Where a model's mocap bodies and switches are in `held`.

    A state from a file of version 1 has an empty one, until a step gives it the model's.
    """

    nmocap: int = 0
    default: tuple[float, ...] = ()  # what `reset` goes to

    @staticmethod
    def of(model: Model) -> "HeldLayout":
        return HeldLayout(model.nmocap, tuple(default_held(model).tolist()))

    def mocap(self, held: AnyArray) -> AnyArray:
        return self._bodies(held)[..., :7]

    def active(self, held: AnyArray) -> AnyArray:
        return self._switches(held)[..., 0]

    def with_mocap(self, held: AnyArray, poses: AnyArray) -> AnyArray:
        """The mocap bodies are put in the `poses`, at rest."""
        still = arrays.namespace(arrays.library_of([held])).zeros_like(self._bodies(held)[..., 7:])
        return _joined(held, [poses, still], [self._switches(held)])

    def with_active(self, held: AnyArray, active: AnyArray) -> AnyArray:
        """A constraint that is not latched forgets its pose. The next step finds a new one."""
        active, poses = (
            arrays.convert(x, [held, active])
            for x in (active[..., None], self._switches(held)[..., 1:])
        )
        return _joined(held, [self._bodies(held)], [active, poses * (active == LATCH)])

    def _bodies(self, held: AnyArray) -> AnyArray:
        own = held[..., : MOCAP_SIZE * self.nmocap]
        return own.reshape((*own.shape[:-1], self.nmocap, MOCAP_SIZE))

    def _switches(self, held: AnyArray) -> AnyArray:
        own = held[..., MOCAP_SIZE * self.nmocap :]
        return own.reshape((*own.shape[:-1], own.shape[-1] // SWITCH_SIZE, SWITCH_SIZE))


def as_numbers(active: AnyArray) -> AnyArray:
    """Booleans become 0 and 1. Anything but numbers is left for the usual check to refuse."""
    if arrays.library_of([active]) != "numpy":
        return active * 1
    if isinstance(active, list | tuple):
        return [*map(as_numbers, active)]
    is_boolean = isinstance(active, bool) or getattr(active, "dtype", None) == np.bool
    return active * 1 if is_boolean else active


def _joined(held: AnyArray, bodies: list[AnyArray], switches: list[AnyArray]) -> AnyArray:
    """A new `held`, from the columns of the mocap bodies' records and of the switches'."""
    library = arrays.library_of(others := [*bodies, *switches])
    concatenate = arrays.namespace(library).concatenate
    records = (
        concatenate([arrays.convert(x, others) for x in each], -1) for each in (bodies, switches)
    )
    return concatenate(
        [x.reshape((*held.shape[:-1], x.shape[-2] * x.shape[-1])) for x in records], -1
    )
