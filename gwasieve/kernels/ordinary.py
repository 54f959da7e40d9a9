"""Two short cuts to the additive test and estimate, for the ordinary cells that make up nearly all of a scan.

Each says where it can be trusted. Other cells, and all with much evidence, take the general way in `exact`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import erfc

from gwasieve.kernels.bayes_factor import log_uniform_evidence
from gwasieve.kernels.special import divergence, log, reciprocal
from gwasieve.kernels.tables import GenotypeCounts, as_floats

_LARGEST_Z = 3.5
_LEAST_VARIANCE = 9  # of the score at the estimate
_LEAST_HETEROZYGOTE_VARIANCE = 5  # below which odd and even scores differ
_FEWEST_PEOPLE = 30
_SCORES = 40  # enumerated, from zero


class Outcome(NamedTuple):
    log_p: Any
    log_bayes_factor: Any
    log_odds_ratio: Any
    standard_error: Any
    trusted: Any


def _dot(*factors: Sequence[Any]) -> Any:
    return sum(math.prod(each) for each in zip(*factors, strict=True))


def by_saddlepoint(table: GenotypeCounts) -> Outcome:
    """The double saddlepoint (Skovgaard 1987), with the second-order terms of the tail and the point probability."""
    cases, controls = GenotypeCounts(*as_floats(*table)).classes
    sizes, scores, ones = [a + b for a, b in zip(cases, controls, strict=True)], [0, 1, 2], [1, 1, 1]
    n, m, score = _dot(cases, ones), _dot(controls, ones), _dot(cases, scores)
    side = jnp.where(score * (n + m) > n * _dot(sizes, scores), 1.0, -1.0)
    target = jnp.stack([score - side / 2, score])

    def fitted(coefficients: Array) -> tuple[Any, Any, Any, Any, Any]:
        """Risks, variances, their total, scores about their mean, and the variance of S."""
        odds, ratio = jnp.exp(coefficients[0]), jnp.exp(coefficients[1])
        spared: list[Any] = [reciprocal(1 + each) for each in (odds, odds * ratio, odds * ratio * ratio)]
        weights = [size * x * (1 - x) for size, x in zip(sizes, spared, strict=True)]
        total = _dot(weights, ones)
        centred = [k - _dot(weights, scores) * reciprocal(total) for k in scores]
        return [1 - x for x in spared], weights, total, centred, _dot(weights, centred, centred)

    def improve(_: Array, coefficients: Array) -> Array:
        risks, _, total, centred, variance = fitted(coefficients)
        lack, mean = n - _dot(sizes, risks), -centred[0]
        step = (target - _dot(sizes, risks, scores) - mean * lack) * reciprocal(variance)
        return coefficients + jnp.stack([lack / total - mean * step, step])

    coefficients = lax.fori_loop(0, 6, improve, jnp.stack([log(n / m) + 0 * target, 0 * target]))
    risks, weights, total, centred, variance = fitted(coefficients)
    share, null_total = n * reciprocal(n + m), n * m * reciprocal(n + m)
    half_deviance: Any = sum(
        size * divergence(new, old + 0 * new, new - old).half_deviance
        for size, risk in zip(sizes, risks, strict=True)
        for new, old in ((risk, share), (1 - risk, 1 - share))
    )
    information, tilt = variance * total / null_total, coefficients[1]
    root = jnp.sign(side * tilt[0]) * jnp.sqrt(2 * half_deviance[0])
    wald = 2 * jnp.sinh(side * tilt[0] / 2) * jnp.sqrt(information[0])

    thirds = [w * (1 - 2 * risk) for w, risk in zip(weights, risks, strict=True)]
    fourths = [w * (1 - 6 * risk * (1 - risk)) for w, risk in zip(weights, risks, strict=True)]
    hat = [[reciprocal(total) + x * y * reciprocal(variance) for y in centred] for x in centred]
    skews = (
        thirds[i] * thirds[j] * hat[i][j] * (hat[i][i] * hat[j][j] / 8 + hat[i][j] ** 2 / 12)
        for i in scores
        for j in scores
    )
    second_order = (
        sum(fourths[i] * hat[i][i] ** 2 for i in scores) / 8
        - sum(skews)
        + (1 - share * (1 - share)) / (12 * null_total)
    )
    log_point = second_order - half_deviance - log(2 * math.pi * information) / 2
    conditional_tilt = tilt + _dot(thirds, centred) / (2 * total * variance)
    skew = (
        side * (_dot(thirds, centred, centred, centred) / variance + _dot(thirds, centred) / total) / jnp.sqrt(variance)
    )
    cosh, plain = jnp.cosh(tilt[0] / 2), 2 * jnp.sinh(side * tilt[0] / 2) * jnp.sqrt(variance[0])
    further = (second_order[0] - skew[0] * cosh / (2 * plain) - (1 + cosh**2) / (2 * plain**2)) / wald + 1 / root**3
    further = jnp.where(jnp.abs(root) > 0.05, further, 0)  # nearer the centre it is small, and lost to rounding
    p = erfc(root / math.sqrt(2)) + math.sqrt(2 / math.pi) * jnp.exp(-half_deviance[0]) * (
        1 / wald - 1 / root + further
    )
    trusted = (
        (jnp.abs(root) < _LARGEST_Z)
        & (jnp.abs(root) > 1e-3)
        & (jnp.abs(target - _dot(sizes, risks, scores)) < 1e-6)
        & (variance >= _LEAST_VARIANCE)
        & (weights[1] * (1 - weights[1] / total) >= _LEAST_HETEROZYGOTE_VARIANCE)
        & (jnp.minimum(n, m) >= _FEWEST_PEOPLE)
    )
    return Outcome(
        jnp.minimum(log(p), 0),
        log_uniform_evidence(2 * n, 2 * m) - log_point[1],
        conditional_tilt[1],
        lax.rsqrt(variance[1] * (n + m) / (n + m - 1)),
        trusted[0] & trusted[1],
    )


def by_enumeration(table: GenotypeCounts) -> Outcome:
    """Every way for the smaller group to hold a few copies of the rarer allele. Takes vectors."""
    cases, controls = (jnp.stack(row) for row in GenotypeCounts(*as_floats(*table)).classes)
    n, m, sizes = cases[0] + cases[1] + cases[2], controls[0] + controls[1] + controls[2], cases + controls
    swap, flip = n > m, sizes[2] > sizes[0]
    group, sizes = (jnp.where(flip, x[::-1], x) for x in (jnp.where(swap, controls, cases), sizes))
    drawn, score, scale = jnp.minimum(n, m), group[1] + 2 * group[2], jnp.minimum(n, m) / (sizes[0] + 1)

    # A table's chance is a factor for its heterozygotes, one for its homozygotes, and one for their sum.
    def next_factors(factors: Array, k: Array) -> tuple[Array, Array]:
        ratios = [
            (sizes[1] - k) * scale / (k + 1),
            (sizes[2] - k) * scale / (k + 1),
            (drawn - k) / (scale * (sizes[0] - drawn + k + 1)),
        ]
        return factors * jnp.maximum(jnp.stack(ratios), 0), factors

    scores = jnp.arange(_SCORES, dtype=n.dtype)
    factors = jnp.pad(lax.scan(next_factors, jnp.ones_like(sizes), scores)[1], ((_SCORES, 0), (0, 0), (0, 0)))
    mass: Any = sum(
        factors[_SCORES + k, 1]
        * factors[_SCORES - 2 * k : 2 * _SCORES - 2 * k, 0]
        * factors[_SCORES - k : 2 * _SCORES - k, 2]
        for k in range(_SCORES // 2)
    )
    powers, offset = scores ** jnp.arange(3)[:, None], scores[:, None] - score
    total, first, _ = powers @ mass

    def moments(tilt: Array) -> tuple[Array, Array, Array]:
        tilted = mass * jnp.exp(tilt * offset)
        weight, mean, square = powers @ tilted
        return mean / weight, square / weight - (mean / weight) ** 2, (tilted[-1] + tilted[-2]) / weight

    def improve(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
        mean, variance, spill = moments(state[0])
        step = log(jnp.maximum(score, 1) / mean) * mean / variance  # the log of the mean is nearly linear in the tilt
        return (state[0] + step, step, variance, spill), None

    start = log(jnp.maximum(score, 1) * total / first)
    state: tuple[Array, ...] = (start,) * 4
    (tilt, step, variance, spill), _ = lax.scan(improve, state, length=3)

    def chance(event: Array) -> Array:
        return powers[0] @ jnp.where(event, mass, 0) / total

    point, below = chance(offset == 0), chance(offset < 0)
    tail = jnp.minimum(below + point, 1 - below)
    height = jnp.maximum(point, jnp.sqrt(chance(offset == -1) * chance(offset == 1)))
    is_covered = (
        (mass[-1] + mass[-2] < 1e-8 * total) & (sizes[0] >= drawn) & (tail > erfc(_LARGEST_Z / math.sqrt(2)) / 2)
    )
    is_solved = (spill < 1e-5) & (jnp.abs(step) < 1e-3) & (1 - below - point > 1e-9)
    return Outcome(
        jnp.minimum(log(2 * tail), 0),
        log_uniform_evidence(2 * n, 2 * m) - log(height),
        jnp.where(swap ^ flip, -1, 1) * jnp.where(score > 0, tilt, -jnp.inf),
        jnp.where(score > 0, lax.rsqrt(variance), jnp.nan),
        is_covered & (is_solved | (score == 0)) & (first > 0),
    )
