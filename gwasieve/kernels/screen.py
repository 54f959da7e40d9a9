"""The pass over every cell: a lower bound on its p-value, and its score statistic, each reduced to a histogram bin.

With G² the table's deviance from independence, Φ(−√G²) lies below the smaller exact tail. So a cell in a low evidence
bin cannot have a small p-value, and needs no exact test.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gwasieve.kernels.special import divergence, reciprocal
from gwasieve.kernels.tables import Table

BINS = 256
UNTESTED = 0  # in both kinds of bin: the null has only one value
_DEVIANCE_STEP = 0.25
_TOO_DISCRETE = 1  # the score bin of cells whose null variance is below:
_LEAST_VARIANCE = 10
_SCORE_BINS = BINS - 2
_MEDIAN_CHI_SQUARE = 0.4549364231195724
_FEWEST_FOR_INFLATION = 100

# No cell in evidence bin b, or in a lower one, has a p-value under P_FLOOR[b].
P_FLOOR = np.array([*(math.erfc(math.sqrt(b * _DEVIANCE_STEP / 2)) for b in range(BINS - 1)), 0.0])


def screen(table: Table) -> Array:
    """For tables of integer counts, the evidence bin plus BINS times the score bin, as uint16.

    It is one array because XLA would compute the shared terms again for a second. Float32 serves, with a margin that
    keeps the bound true.
    """
    cases, controls = ([jnp.asarray(count).astype(jnp.float32) for count in row] for row in table.classes)
    sizes = [a + b for a, b in zip(cases, controls, strict=True)]
    case_total, control_total = sum(cases[1:], cases[0]), sum(controls[1:], controls[0])
    share = reciprocal(jnp.maximum(case_total + control_total, 1))
    pairs = [(i, j) for j in range(len(sizes)) for i in range(j)]
    # Excesses come from cross products: observed minus expected would cancel in a class that holds nearly everyone.
    crosses = {(i, j): (cases[j] * controls[i] - cases[i] * controls[j]) * share for i, j in pairs}

    half_deviance = jnp.zeros_like(share)
    for k, size in enumerate(sizes):
        excess = sum(cross if k == j else -cross for (i, j), cross in crosses.items() if k in (i, j))
        for observed, total, sign in ((cases[k], case_total, 1), (controls[k], control_total, -1)):
            half_deviance += divergence(observed + 1e-12, size * share * total + 1e-12, sign * excess).half_deviance
    evidence = 1 + jnp.clip((half_deviance * 2.002 + 0.02) / _DEVIANCE_STEP, 0, BINS - 2).astype(jnp.int32)

    score = sum((j - i) * crosses[i, j] for i, j in pairs)
    spread = sum((j - i) ** 2 * (sizes[i] * share) * (sizes[j] * share) for i, j in pairs)
    variance = spread * case_total * control_total * reciprocal(jnp.maximum(case_total + control_total - 1, 1))
    position = score**2 / (score**2 + _MEDIAN_CHI_SQUARE * variance + 1e-30)  # ½ at the null's median
    score_bin = 2 + jnp.minimum(position * _SCORE_BINS, _SCORE_BINS - 1).astype(jnp.int32)
    score_bin = jnp.where(variance < _LEAST_VARIANCE, _TOO_DISCRETE, score_bin)

    return jnp.where(variance > 0, evidence + BINS * score_bin, UNTESTED).astype(jnp.uint16)


def inflation(score_counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """The median score chi-square over its null value, from a histogram of score bins a row. NaN with too few cells."""
    counts = score_counts[:, _TOO_DISCRETE + 1 :]
    cumulative = counts.cumsum(1)
    total, rows = cumulative[:, -1], np.arange(len(counts))

    def position_of(rank: NDArray[np.int64]) -> NDArray[np.float64]:
        at = (cumulative > rank[:, None]).argmax(1)
        return (at + 1 - (cumulative[rows, at] - rank - 0.5) / np.maximum(counts[rows, at], 1)) / _SCORE_BINS

    middle = (position_of((total - 1) // 2) + position_of(total // 2)) / 2
    return np.where(total >= _FEWEST_FOR_INFLATION, middle / (1 - middle), np.nan)
