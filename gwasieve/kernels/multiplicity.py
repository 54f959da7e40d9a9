"""Selection among many tests, and the level of the intervals that follow it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gwasieve.kernels.tables import as_floats


class Selection(NamedTuple):
    discovery: Array
    q_value: Array  # the smallest level at which the test would be a discovery


@jax.jit
def benjamini_hochberg(p_values: ArrayLike, level: ArrayLike = 0.05) -> Selection:
    """The step-up procedure of Benjamini and Hochberg (1995) on an array of any shape. NaN marks an untested cell."""
    (p,) = as_floats(p_values)
    order = jnp.argsort(p.ravel())  # NaN sorts last
    rank = jnp.arange(1, p.size + 1, dtype=p.dtype)
    scaled = p.ravel()[order] * ((~jnp.isnan(p)).sum(dtype=p.dtype) / rank)
    ranked_q = lax.cummin(jnp.fmin(scaled, 1), reverse=True)
    q = jnp.where(jnp.isnan(p), jnp.nan, jnp.zeros_like(ranked_q).at[order].set(ranked_q).reshape(p.shape))
    return Selection(q <= jnp.asarray(level, p.dtype), q)


def fcr_alpha(discoveries: ArrayLike, tested: ArrayLike, level: ArrayLike = 0.05) -> Array:
    """R·q/m. Intervals of level one minus this keep the false coverage rate at q (Benjamini and Yekutieli 2005).

    The complement is what is returned because 1 − R·q/m rounds to 1 in float32 at the size of a genome scan.
    """
    selected, total, q = as_floats(discoveries, tested, level)
    return selected * q / total
