"""`randomness.seed_halves` for JAX's keys, whose values are not known under `jit`.

The hash is SHA-256, as in FIPS 180-4, of one block: the seed's decimal digits.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_DIGITS = 20  # of 2⁶⁴
_PRIMES = [n for n in range(2, 312) if all(n % k for k in range(2, n))]
# The first 32 bits of the fractional parts of their square roots and cube roots.
_START = np.array([int(math.sqrt(n) % 1 * 2**32) for n in _PRIMES[:8]], np.uint32)
_ROUND_CONSTANTS = np.array([int(math.cbrt(n) % 1 * 2**32) for n in _PRIMES], np.uint32)


@jax.jit
@jax.vmap
def seed_halves(words: Any) -> Any:
    """From (keys, 2) words, the high one first, to (keys, 2) numbers of 24 bits."""
    rounds = jax.lax.scan(_round, (jnp.asarray(_START), _block(words)), _ROUND_CONSTANTS)
    first, second = (rounds[0][0] + _START)[:2]
    return jnp.stack([first >> 8, (first & 0xFF) << 16 | second >> 16])


def _block(words: Any) -> Any:
    """The padded message, as 16 words."""

    def divide(limbs: Any, _: None) -> tuple[Any, Any]:
        quotient, rest = [], jnp.uint32(0)
        for limb in limbs:  # 16 bits each, since JAX may have no integers of 64
            part, rest = divmod(rest << 16 | limb, 10)
            quotient.append(part)
        return quotient, rest

    limbs = [half for word in words for half in (word >> 16, word & 0xFFFF)]
    digits = jax.lax.scan(divide, limbs, length=_DIGITS)[1]  # the last first
    count = 1 + jnp.where(digits > 0, np.arange(_DIGITS), 0).max()
    places = np.arange(64)
    text = ord("0") + digits[jnp.clip(count - 1 - places, 0)]
    padding = jnp.where(places == count, 0x80, jnp.where(places == 63, 8 * count, 0))
    octets = jnp.where(places < count, text, padding.astype(np.uint32)).reshape(16, 4)
    return octets[:, 0] << 24 | octets[:, 1] << 16 | octets[:, 2] << 8 | octets[:, 3]


def _round(carried: tuple[Any, Any], constant: Any) -> tuple[tuple[Any, Any], None]:
    """`w` is the next 16 words of the message schedule."""
    (a, b, c, d, e, f, g, h), w = carried
    first = h + _rotations(e, 6, 11, 25) + (e & f ^ ~e & g) + constant + w[0]
    second = _rotations(a, 2, 13, 22) + (a & b ^ a & c ^ b & c)
    early, late = _rotations(w[1], 7, 18) ^ w[1] >> 3, _rotations(w[14], 17, 19) ^ w[14] >> 10
    schedule = jnp.append(w[1:], w[0] + early + w[9] + late)
    return (jnp.stack([first + second, a, b, c, d + first, e, f, g]), schedule), None


def _rotations(word: Any, *distances: int) -> Any:
    """The exclusive or of its rotations to the right."""
    total = jnp.uint32(0)
    for bits in distances:
        total ^= word >> bits | word << (32 - bits)
    return total
