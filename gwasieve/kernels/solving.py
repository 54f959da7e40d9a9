"""What the posterior kernels share: their result, bisection, and a map that keeps its work in cache."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

Outcome = TypeVar("Outcome")


class Bounded(NamedTuple):
    """An estimate and its equal-tailed interval."""

    estimate: Array
    lower: Array
    upper: Array


def bisect(is_past: Callable[[Array], Array], low: Array, high: Array, steps: int = 48) -> Array:
    """The point between `low` and `high` at which `is_past` turns true."""

    def halve(step: Array, middle: Array) -> Array:
        move = (high - low) * jnp.exp2(-2 - jnp.asarray(step, middle.dtype))
        return jnp.where(is_past(middle), middle - move, middle + move)

    start = (low + high) / 2
    # The first step is taken outside the loop, to give the carry its shape, and its axes under shard_map.
    return lax.fori_loop(1, steps, halve, halve(jnp.asarray(0), start))


def in_chunks(function: Callable[..., Outcome], arrays: list[Array], size: int) -> Outcome:
    """Apply a function of vectors to arrays of one shape, `size` elements at a time."""
    shape, total = arrays[0].shape, arrays[0].size
    size = max(min(size, total), 1)
    chunks = [jnp.pad(x.ravel(), (0, -total % size), constant_values=1).reshape(-1, size) for x in arrays]
    return jax.tree.map(lambda x: x.ravel()[:total].reshape(shape), lax.map(lambda chunk: function(*chunk), chunks))
