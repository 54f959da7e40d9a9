"""Which cells are associated, and how strongly."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from gwasieve.simulation.recipe import log_uniform

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

STRENGTH = (0.95, 2.2)  # a cell's expected z, as a multiple of the z that Bonferroni's procedure asks of it
PROTECTIVE_SHARE = 0.3
ODDS_RATIO_LIMITS = (0.2, 50.0)
BISECTIONS = 20


@dataclass(frozen=True)
class Associations:
    """The planted cells, ordered by marker and then diagnosis."""

    marker: Integers
    diagnosis: Integers
    log_odds_ratio: Floats

    def among(self, start: int, stop: int) -> "Associations":
        """Those of a range of markers."""
        rows = slice(*self.marker.searchsorted((start, stop)))
        return Associations(self.marker[rows], self.diagnosis[rows], self.log_odds_ratio[rows])


def draw_associations(
    count: int, frequencies: Floats, case_counts: Integers, control_counts: Integers, rng: np.random.Generator
) -> Associations:
    """Choose `count` distinct cells, and give each the odds ratio at which a scan would probably discover it."""
    cells = len(frequencies) * len(case_counts)
    drawn = rng.choice(cells, min(2 * count, cells), replace=False, shuffle=False)
    # Keep the better half: a rare allele in a rare diagnosis shows only at an absurd odds ratio.
    information = frequencies[drawn // len(case_counts)] * case_counts[drawn % len(case_counts)]
    marker, diagnosis = np.divmod(np.sort(drawn[np.argsort(-information, kind="stable")[:count]]), len(case_counts))

    frequency, cases, controls = frequencies[marker], case_counts[diagnosis], control_counts[diagnosis]
    target = (log_uniform(rng, *STRENGTH, count) * NormalDist().inv_cdf(0.025 / cells)) ** 2

    def reaches_target(log_odds_ratio: Floats) -> NDArray[np.bool_]:
        return _expected_deviance(frequency, log_odds_ratio, cases, controls) >= target

    lowest, highest = (np.full(count, np.log(limit)) for limit in ODDS_RATIO_LIMITS)
    protective = (rng.random(count) < PROTECTIVE_SHARE) & reaches_target(lowest)
    weak, strong = np.zeros(count), np.where(protective, lowest, highest)
    for _ in range(BISECTIONS):
        middle = (weak + strong) / 2
        enough = reaches_target(middle)
        weak, strong = np.where(enough, weak, middle), np.where(enough, middle, strong)
    return Associations(marker, diagnosis, strong)


def tilted_frequency(frequency: Floats | float, log_odds_ratio: Floats) -> Floats:
    """The allele frequency in cases, given that in controls."""
    odds = frequency / (1 - frequency) * np.exp(log_odds_ratio)
    return odds / (1 + odds)


def _expected_deviance(frequency: Floats, log_odds_ratio: Floats, cases: Integers, controls: Integers) -> Floats:
    """G² of the expected table of alleles. Unlike the Wald statistic, it holds for rare alleles and large effects."""
    in_cases = tilted_frequency(frequency, log_odds_ratio)
    pooled = (cases * in_cases + controls * frequency) / (cases + controls)
    return 4 * (cases * _divergence(in_cases, pooled) + controls * _divergence(frequency, pooled))


def _divergence(actual: Floats, assumed: Floats) -> Floats:
    return actual * np.log(actual / assumed) + (1 - actual) * np.log((1 - actual) / (1 - assumed))
