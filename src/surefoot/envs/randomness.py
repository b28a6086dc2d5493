"""`Random`: a task's random numbers, which depend on the seed, world, episode and step alone."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from surefoot import checks, ops
from surefoot.compiler import Real, loop, real
from surefoot.compiler.random import Pair, normals, threefry, uniform, word
from surefoot.memory import require_memory
from surefoot.runtime.arguments import Arguments, Batch, Integer, at_step
from surefoot.simulation.functions import TRACED_BYTES

MAX_SEED = 2**128  # that a user may give. Gymnasium's adapter adds each world's number to it.
MAX_COUNTED = 2**24  # worlds, episodes or steps: float32 holds every whole number up to here


class Stream(IntEnum):
    """Each part of a task has its own, so that a new draw in one changes none in another."""

    PARAMETERS = 0
    RESET = 1
    DELAY = 2
    ACT = 3
    REWARD = 4
    UPDATE = 5
    OBSERVE = 6
    EXPLORE = 7


def seed_halves(seed: int) -> tuple[int, int]:
    """Hash any seed to two numbers of 24 bits, which float32 holds exactly."""
    seed = checks.whole("seed", seed, 0, MAX_SEED + MAX_COUNTED)
    digest = hashlib.sha256(str(seed).encode()).digest()
    return int.from_bytes(digest[:3]), int.from_bytes(digest[3:6])


def _episode_key(identity: Sequence[Real]) -> Pair:
    low, high, world, episode = map(word, identity)
    return threefry((low, high), (world, episode))


class Random:
    """A task's source of random numbers, which depend only on the seed, world, episode and step.

    Each call gives new numbers. Arguments broadcast as in NumPy, and may be traced.
    """

    def __init__(self, identity: Sequence[Real], step: Real | int, stream: Stream) -> None:
        """Only the tracing of a task makes one.

        Args:
            identity: The two halves of the seed, the world's number and the episode's.
            step: How many actions the episode has taken.
            stream: The part of the task that draws from it.
        """
        key, now = _episode_key(identity), word(step)
        pairs = (threefry(key, (now, word(count))) for count in itertools.count(stream << 24))
        self._uniform = (uniform(bits) for pair in pairs for bits in pair)
        self._normal = (value for pair in pairs for value in normals(pair))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Draw from a uniform distribution.

        Args:
            low: The lower bound.
            high: The upper bound.
            size: The shape to draw. The default is that of the other arguments, broadcast together.

        Returns:
            A traced value, or an array of them.
        """
        return low + np.subtract(high, low) * _draw(self._uniform, size, low, high)

    def normal(self, mean: Any = 0.0, deviation: Any = 1.0, size: Any = None) -> Any:
        """Draw from a normal distribution.

        Args:
            mean: Its mean.
            deviation: Its standard deviation.
            size: The shape to draw. The default is that of the other arguments, broadcast together.

        Returns:
            A traced value, or an array of them.
        """
        return mean + np.multiply(deviation, _draw(self._normal, size, mean, deviation))

    def chance(self, probability: Any) -> Any:
        """Draw a condition, for `ops.where`.

        Args:
            probability: That it holds, from 0 to 1.

        Returns:
            One traced condition.
        """
        return next(self._uniform) < probability


def random_factor(random: Random, scale: float, spread: float) -> Any:
    """A log-uniform factor between e^−x and e^x, for x = `scale` × `spread`."""
    return ops.exp(scale * random.uniform(-spread, spread))


def _draw(source: Iterator[Real], size: Any, *operands: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, operands)) if size is None else size
    count = math.prod(np.atleast_1d(shape).tolist())
    require_memory(f"tracing random numbers of size {shape}", 100 * TRACED_BYTES * count)
    values = np.empty(shape, object)
    for position in np.ndindex(values.shape):
        values[position] = next(source)
    return values[()]


class NoiseArguments(Arguments):
    identity: Batch  # the two halves of the seed, and the world's number
    round: Integer
    steps: Integer
    pairs: Integer
    noise: Batch  # (steps, worlds, 2 × pairs)


def exploration_noise(args: NoiseArguments) -> None:
    """A kernel: standard normal numbers for one round of training."""
    identity = [*(args.identity[k] for k in range(3)), args.round.to_real()]
    key = _episode_key(identity)
    for step in loop(0, args.steps):
        for pair in loop(0, args.pairs):
            counter = word(step.to_real()), word(pair.to_real()) + (Stream.EXPLORE << 24)
            for k, value in enumerate(normals(threefry(key, counter))):
                at_step(args.noise, step)[pair * 2 + k] = real(value)
