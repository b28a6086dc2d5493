"""Read and change the mocap bodies and the switches in a state's `held`, in any array library."""

from typing import NamedTuple

import numpy as np

from surefoot.model.model import Model
from surefoot.physics.held import MOCAP_SIZE, SWITCH_SIZE, default_held
from surefoot.simulation import arrays
from surefoot.simulation.arrays import AnyArray


class HeldLayout(NamedTuple):
    """That of a state from before `held` was saved is empty, and a call fills in the model's."""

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
        """At rest there."""
        return _joined(
            held, [poses, _zeros_like(self._bodies(held)[..., 7:])], [self._switches(held)]
        )

    def with_active(self, held: AnyArray, active: AnyArray) -> AnyArray:
        """The next step forgets what is no longer latched."""
        return _joined(
            held, [self._bodies(held)], [active[..., None], self._switches(held)[..., 1:]]
        )

    def _bodies(self, held: AnyArray) -> AnyArray:
        own = held[..., : MOCAP_SIZE * self.nmocap]
        return own.reshape((*own.shape[:-1], self.nmocap, MOCAP_SIZE))

    def _switches(self, held: AnyArray) -> AnyArray:
        own = held[..., MOCAP_SIZE * self.nmocap :]
        return own.reshape((*own.shape[:-1], own.shape[-1] // SWITCH_SIZE, SWITCH_SIZE))


def _zeros_like(array: AnyArray) -> AnyArray:
    library = arrays.library_of([array])
    return (np if library == "numpy" else arrays.namespace(library)).zeros_like(array)


def _joined(held: AnyArray, bodies: list[AnyArray], switches: list[AnyArray]) -> AnyArray:
    """Each list holds the columns of its records."""
    library = arrays.library_of(others := [*bodies, *switches])
    concatenate = (np if library == "numpy" else arrays.namespace(library)).concatenate
    records = (
        concatenate([arrays.convert(x, others) for x in each], -1) for each in (bodies, switches)
    )
    return concatenate(
        [x.reshape((*held.shape[:-1], x.shape[-2] * x.shape[-1])) for x in records], -1
    )
