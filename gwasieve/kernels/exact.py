"""Exact conditional inference: the p-value, Bayes factor, odds ratio and interval that follow from a null P0.

Tilting P0 by exp(βS) gives the distribution of the cases' score S at log odds ratio β (Cornfield 1956). Every function
takes a `TwoByTwo`, or `GenotypeCounts` for the additive model, whose fields broadcast. Results are natural logs in the
counts' float type, and NaN for impossible counts.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gwasieve.kernels.bayes_factor import log_uniform_evidence
from gwasieve.kernels.nulls import Null, null_of
from gwasieve.kernels.quadrature import summation_rule
from gwasieve.kernels.special import log
from gwasieve.kernels.tables import Table, as_floats, collapse, is_possible


class _Precision(NamedTuple):
    points: int  # on each side of the observed score
    far_points: int  # on the side where a limit's distribution lies
    negligible: float  # −ln of the mass left out
    skew_room: int  # scores beyond what a normal curve would need


# By the null's period. The additive sums are good to 1e-4 at best, and reach less far so as to enumerate more often.
_PRECISION = {1: _Precision(16, 32, 22.0, 12), 2: _Precision(16, 32, 11.0, 3)}


class ExactTest(NamedTuple):
    log_p: Array
    log_bayes_factor: Array


class Estimate(NamedTuple):
    log_odds_ratio: Array
    standard_error: Array


class Interval(NamedTuple):
    log_lower: Array
    log_upper: Array


class _Stretch(NamedTuple):
    """The `reach` scores next to s on one side (±1), to be summed from so many `points`."""

    side: Array
    reach: Array
    points: int
    skip: Array | int = 0  # scores passed over first; a multiple of the null's period


class _Limit(NamedTuple):
    tilt: Array
    reach: Array
    skip: Array
    active: Array


class _Points(NamedTuple):
    """Values of S − s, and the log mass that each stands for, relative to the null's anchor. Points are axis 0."""

    offset: Array
    log_mass: Array

    def tilted(self, tilt: Array) -> tuple[Array, Array]:
        """The log of the total mass under a tilt, and the mean offset."""
        exponent = self.log_mass + tilt * self.offset
        peak = jnp.maximum(exponent.max(0), -1e30)
        mass = jnp.exp(exponent - peak)
        total = jnp.maximum(mass.sum(0), 1)  # so that an empty side stays finite
        return peak + log(total), (mass * self.offset).sum(0) / total

    def moments(self, tilt: Array) -> tuple[Array, Array]:
        """The offset's mean and variance under a tilt."""
        log_total, mean = self.tilted(tilt)
        return mean, (jnp.exp(self.log_mass + tilt * self.offset - log_total) * (self.offset - mean) ** 2).sum(0)


@jax.jit
def exact_test(table: Table) -> ExactTest:
    """The p-value, twice the smaller tail of P0 and at most 1, and Press's alternative against P0.

    The Bayes factor is (M+N+1) / [(M+1)(N+1)·h], with N and M the totals of the 2×2 table (of alleles, if additive) and
    h = max(P0(s), √(P0(s−1)·P0(s+1))). The maximum keeps one stray heterozygote among inbred lines from being evidence.
    """
    table = type(table)(*as_floats(*table))
    null = null_of(table)
    precision = _PRECISION[null.period]
    outward = jnp.where(null.excess > 0, 1, -1).astype(null.tilt.dtype)
    decay_length = (precision.negligible + 3) / jnp.maximum(jnp.abs(null.tilt), 1e-9)
    reach = jnp.minimum(_reach(null, null.variance), decay_length)
    log_mass = _points(null, (-1, 1, 0), _Stretch(outward, reach, precision.points)).log_mass
    before, after, point = log_mass[:3] + null.log_anchor
    log_beyond = _Points(jnp.zeros_like(log_mass[3:]), log_mass[3:]).tilted(0 * reach)[0] + null.log_anchor
    # The tail away from the mean is nearly always the smaller, but not for certain.
    log_tail = jnp.minimum(jnp.logaddexp(point, log_beyond), jnp.log1p(-jnp.exp(jnp.minimum(log_beyond, 0))))
    totals = collapse(table, "additive")
    log_factor = log_uniform_evidence(totals.case_total, totals.control_total) - jnp.maximum(
        point, (before + after) / 2
    )
    return ExactTest(*_where(is_possible(table), jnp.minimum(log_tail + math.log(2), 0), log_factor))


@jax.jit
def estimate(table: Table) -> Estimate:
    """The conditional maximum-likelihood log odds ratio, at which E[S] = s, and its standard error 1/√Var(S).

    At the edge of S's range the estimate is infinite and its error NaN. Both are NaN if S can take only one value.
    """
    table = type(table)(*as_floats(*table))
    null = null_of(table)
    one = jnp.ones_like(null.tilt)
    near = _reach(null, null.variance), _PRECISION[null.period].points
    offset, log_mass = _points(null, (0,), _Stretch(one, *near), _Stretch(-one, *near))
    log_moment = log_mass[1:] + log(jnp.abs(offset[1:]))
    rising, falling = map(_Points, jnp.split(offset[1:], 2), jnp.split(log_moment, 2))
    inside = (null.below > 0) & (null.above > 0) & is_possible(table)
    tilt = _balance(rising, falling, 0 * one, null.tilt, inside)
    error = lax.rsqrt(_Points(offset, log_mass).moments(tilt)[1])
    tilt = jnp.where(inside, tilt, jnp.sign(null.below - null.above) * jnp.inf)
    return Estimate(*_where(is_possible(table), tilt), *_where(inside, error))


@jax.jit
def interval(table: Table, alpha: ArrayLike) -> Interval:
    """The log odds ratios at which each tail of S has probability alpha/2: an exact interval of level 1 − alpha."""
    table = type(table)(*as_floats(*table))
    null = null_of(table)
    one = jnp.ones_like(null.tilt)
    tail = jnp.asarray(alpha, one.dtype) / 2 * one
    possible = is_possible(table) & (tail > 0) & (tail <= 0.5)
    # A limit's distribution is centred about this far from s, and may be wider than the one at s.
    shift = jnp.sqrt(-2 * log(tail) * null.variance) - null.period * log(tail)
    precision = _PRECISION[null.period]
    near = _reach(null, null.variance), precision.points
    far_reach = shift + _reach(null, null.variance + null.period * shift)

    def lower_limit(sign: Array, room: Array) -> Array:
        def solve(state: _Limit) -> _Limit:
            far = _Stretch(-sign, state.reach, precision.far_points, state.skip)
            offset, log_mass = _points(null, (0,), _Stretch(sign, *near), far)
            in_tail, rest = map(_Points, *(jnp.split(x, [1 + precision.points]) for x in (sign * offset, log_mass)))
            tilt = _balance(in_tail, rest, log(tail / (1 - tail)), state.tilt, state.active)
            # Near a neck the distribution can be too narrow for the points' spacing: close in on it and go again.
            mean, variance = rest.moments(tilt)
            radius = jnp.maximum(4.5 * jnp.sqrt(variance) + state.reach / 16, far.points / 2)
            again = state.active & null.has_neck & (2 * radius < 0.9 * state.reach)
            return _Limit(tilt, 2 * radius, 2 * jnp.round(jnp.maximum(-mean - radius, 0) / 2), again)

        start = sign * null.tilt - log(1 + shift / (null.variance + 1))
        state = lax.while_loop(
            lambda state: state.active.any(), solve, _Limit(start, far_reach, 0 * one, possible & (room > 0))
        )
        return sign * jnp.where(room > 0, state.tilt, -jnp.inf)

    # The upper limit is minus the lower limit for −S.
    limits = lax.map(lambda side: lower_limit(*side), (jnp.stack([one, -one]), jnp.stack([null.below, null.above])))
    return Interval(*_where(possible, *limits))


def _where(valid: Array, *values: Array) -> list[Array]:
    return [jnp.where(valid, value, jnp.nan) for value in values]


def _reach(null: Null, variance: Array) -> Array:
    """How far from its mean S matters."""
    precision = _PRECISION[null.period]
    return jnp.sqrt(2 * precision.negligible * variance) + precision.skew_room


def _points(null: Null, single: tuple[int, ...], *stretches: _Stretch) -> _Points:
    """The offsets `single`, then the points that sum P0 over each stretch."""
    fixed = jnp.stack([jnp.full_like(null.tilt, offset) for offset in single])
    remainders, periods, log_weights = [fixed], [0 * fixed], [0 * fixed]
    for side, reach, points, skip in stretches:
        length = jnp.minimum(reach, jnp.where(side > 0, null.above, null.below) - skip)
        for back in range(null.period):
            rule = summation_rule((length + back) / null.period, points // null.period)
            remainders.append(jnp.broadcast_to(-back * side, rule.points.shape))
            periods.append(side * (rule.points + skip / null.period))
            log_weights.append(rule.log_weights)
    remainder, whole, log_weight = lax.optimization_barrier(
        [jnp.concatenate(x) for x in (remainders, periods, log_weights)]
    )
    return _Points(
        remainder + null.period * whole, lax.optimization_barrier(log_weight + null.log_weight(remainder, whole))
    )


def _balance(rising: _Points, falling: _Points, log_ratio: Array, start: Array, active: Array) -> Array:
    """The tilt at which the mass of `rising` is exp(log_ratio) times that of `falling`, whose offsets are all lower.

    Newton's method within a bracket. Each table stops on its own, so its result does not depend on its neighbours.
    """
    tolerance = 1e-4 if start.dtype == jnp.float64 else 1e-2  # before the last step, which squares it

    def improve(state: tuple[Array, ...]) -> tuple[Array, ...]:
        tilt, low, high, active, steps = state
        (log_rising, mean_rising), (log_falling, mean_falling) = rising.tilted(tilt), falling.tilted(tilt)
        gap = log_rising - log_falling - log_ratio
        # The slope is at least 1, so the root lies within `gap` of here.
        low, high = jnp.maximum(low, tilt - jnp.maximum(gap, 0)), jnp.minimum(high, tilt - jnp.minimum(gap, 0))
        newton = tilt - gap / (mean_rising - mean_falling)
        proposal = jnp.where((newton >= low) & (newton <= high) & (steps % 8 != 7), newton, (low + high) / 2)
        unsettled = (jnp.abs(gap) > tolerance) & (steps < 64)
        proposal = jnp.where(unsettled, proposal, newton)
        return jnp.where(active, proposal, tilt), low, high, active & unsettled, steps + 1

    unbounded = jnp.full_like(start, jnp.inf)
    state: tuple[Array, ...] = (start, -unbounded, unbounded, active, jnp.zeros_like(start, jnp.int32))
    return lax.while_loop(lambda state: state[3].any(), improve, state)[0]
