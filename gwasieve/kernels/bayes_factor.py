"""Press's log-beta Bayes factor."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from gwasieve.kernels.hypergeometric import Pair, log_hypergeometric
from gwasieve.kernels.special import log
from gwasieve.kernels.tables import TwoByTwo, as_floats, is_possible


def log_bayes_factor(
    case_count: ArrayLike,
    case_total: ArrayLike,
    control_count: ArrayLike,
    control_total: ArrayLike,
    *,
    prior: Sequence[ArrayLike] | Array = (1, 1),
) -> Array:
    """The natural log of the evidence that cases and controls show a feature at different rates.

    With n of N cases, m of M controls and a Beta(a, b) prior on each rate (Press 2005, the first line of equation 22;
    its last line is printed upside down):

        BF = B(m+a, M−m+b) · B(n+a, N−n+b) / [B(m+n+a, M+N−m−n+b) · B(a, b)]

    Arguments broadcast. The result has their float type, or JAX's default for integers. It is differentiable in the
    counts and the prior, and NaN where a count is negative or above its total, or the prior is not positive.
    """
    table = TwoByTwo(case_count, case_total, control_count, control_total)
    a, b = prior
    if all(isinstance(weight, int | float) and weight == 1 for weight in (a, b)):
        return _under_uniform_prior(table)
    return _under_beta_prior(table, a, b)


def log_uniform_evidence(case_total: Array, control_total: Array) -> Array:
    """ln of the chance of any one table, given its margins, under Press's alternative with uniform priors."""
    return log((case_total + control_total + 1) / ((case_total + 1) * (control_total + 1)))


@jax.jit
def _under_uniform_prior(table: TwoByTwo) -> Array:
    table = TwoByTwo(*as_floats(*table))
    value = log_uniform_evidence(table.case_total, table.control_total) - log_hypergeometric(*table.classes)
    return jnp.where(is_possible(table), value, jnp.nan)


@jax.jit
def _under_beta_prior(table: TwoByTwo, a: Array, b: Array) -> Array:
    table = TwoByTwo(*as_floats(*table))
    zero = jnp.zeros_like(table.case_count)
    prior = (zero + jnp.asarray(b, zero.dtype), zero + jnp.asarray(a, zero.dtype))
    cases, controls = table.classes
    pooled = (cases[0] + controls[0], cases[1] + controls[1])
    # Each ratio has B(m+n+2a, M+N−m−n+2b) below its line, which cancels.
    value = _log_beta_ratio(cases, controls, prior) - _log_beta_ratio(pooled, (zero, zero), prior)
    return jnp.where(is_possible(table) & (prior[0] > 0) & (prior[1] > 0), value, jnp.nan)


@jax.jit
def _log_beta_ratio(top: Pair, bottom: Pair, prior: Pair) -> Array:
    """ln[B(top + prior) · B(bottom + prior) / B(top + bottom + 2·prior)], by Γ(x) = x! / x."""
    a, b, c, d = (count + weight for count, weight in zip((*top, *bottom), prior * 2, strict=True))
    margins = log((1 / a + 1 / b) * (a + c)) + log((1 / c + 1 / d) * ((b + d) / (a + b + c + d)))
    return margins - log_hypergeometric(top, bottom, prior)
