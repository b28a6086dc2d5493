"""`Question`: a call that is not a rollout, in the form in which PyTorch and JAX are given it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

HostArrays: TypeAlias = dict[str, NDArray[Any]]


class Question(ABC):
    """Each world has its own answer, so one question serves any number of worlds.

    Its inputs are named as by `calls.check_start`. All but shared parameters have a worlds axis in
    front, and so have the results. A subclass is a frozen dataclass, which holds no array.
    """

    @property
    @abstractmethod
    def results(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each for one world."""

    @abstractmethod
    def answer(self, given: HostArrays) -> HostArrays: ...

    @abstractmethod
    def pull_back(self, given: HostArrays, seeds: HostArrays) -> HostArrays:
        """The gradient by each input, in its shape. A result without a seed counts as zero."""

    @abstractmethod
    def push_forward(self, given: HostArrays, tangents: HostArrays) -> HostArrays:
        """The tangent of each result. An input without a tangent counts as constant."""
