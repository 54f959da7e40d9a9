"""Odds ratios of discoveries with the winner's curse taken out, and their 95% intervals."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp, ndtri
from numpy.typing import NDArray

from gwasieve import kernels
from gwasieve.kernels import Bounded, EffectPrior, Estimate
from gwasieve.kernels.screen import effect_histogram
from gwasieve.pipeline.devices import Kernel
from gwasieve.pipeline.plan import Plan
from gwasieve.pipeline.source import Columns

_WEAK_Z = 6
_FIT = Kernel(kernels.fit_effect_prior, x64=True)


def fit_prior(plan: Plan, effect_counts: NDArray[np.int64]) -> EffectPrior:
    """To every tested cell, by way of the screen's histogram."""
    columns = effect_histogram(effect_counts)
    size = 4096 if len(columns[0]) <= 4096 else len(effect_counts)  # two fixed shapes
    padded = (np.pad(column.astype(np.float64), (0, size - len(column))) for column in columns)
    return jax.device_get(_FIT(plan.statistics.device, *padded))


def _z(neg_log10_p: Array) -> Array:
    far = 2 * math.log(10) * neg_log10_p
    return jnp.where(neg_log10_p < 300, -ndtri(10**-neg_log10_p / 2), jnp.sqrt(far - jnp.log(far * math.pi / 2)))


def _corrected(cells: tuple[Array, ...], prior: EffectPrior, *, form: str) -> Bounded:
    centre, error, neg_log10_p, alpha = cells
    # A sparse cell's likelihood is skewed. Near the threshold it matters most between 0 and the estimate, so the error
    # is the one that gives the mid-p value's z. Further out it matters near the estimate, where Wald's is right.
    matched = jnp.abs(centre) / _z(neg_log10_p - jnp.log10((1 + jnp.exp(-jnp.abs(centre))) / 2))
    z = jnp.maximum(_z(neg_log10_p), 1e-3)
    error = jnp.where(jnp.isnan(error), matched, error * (matched / error) ** jnp.minimum((_WEAK_Z / z) ** 2, 1))
    if form == "empirical-bayes":
        return kernels.effect_posterior(prior, centre, error)
    # The estimate is taken to pass its threshold by the same factor as the p-value's z did.
    threshold = jnp.abs(centre / error) * jnp.minimum(-ndtri(alpha / 2) / z, 1 - 1e-9)
    if form == "conditional":
        return kernels.conditional_interval(centre, error, threshold)
    if form == "flat":
        return kernels.selection_adjusted_posterior(centre, error, threshold)

    def log_prior(effect: Array) -> Array:
        """Of real effects: the fitted prior without its spike."""
        weight, size, spread = (jnp.tile(x[1:], 2)[:, None] for x in prior)
        size *= jnp.repeat(jnp.array([1, -1]), len(size) // 2)[:, None]
        return logsumexp(jnp.log(weight / spread) - ((effect - size) / spread) ** 2 / 2, 0)

    return kernels.selection_adjusted_posterior(centre, error, threshold, log_prior=log_prior, file_drawer=True)


_CORRECTED = Kernel(_corrected, x64=True)


def corrected(plan: Plan, prior: EffectPrior, cells: Columns, raw: Estimate, alpha: NDArray[np.float64]) -> Bounded:
    """In logs. `alpha` is the p-value that each discovery had to reach."""
    centre = np.array(raw.log_odds_ratio)
    if (at_edge := np.isinf(centre)).any():
        # The median-unbiased estimate is finite there.
        lower, upper = plan.statistics.interval({name: x[at_edge] for name, x in cells.items()}, np.float64(0.999))
        centre[at_edge] = np.where(centre[at_edge] > 0, lower, upper)
    columns = centre, raw.standard_error, cells["neg_log10_p"], alpha
    return _CORRECTED.map(plan.statistics.device, columns, prior, size=64, form=plan.options.correction)
