"""What to simulate: sizes and rates, their defaults, and their limits."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from gwasieve.errors import InputError

ALLELE_FREQUENCY = (0.003, 0.5)
PREVALENCE = (0.0005, 0.1)
FEWEST_CASES = 50
USUAL_ASSOCIATIONS = 500
MARKERS_PER_ASSOCIATION = 100
MOST_ANCESTRIES = 16


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The checked arguments of `simulate`. None asks for the default."""

    samples: int
    markers: int
    diagnoses: int
    associations: int | None = None
    seed: int = 0
    min_prevalence: float | None = None
    max_prevalence: float | None = None
    missing_rate: float = 0.005
    control_groups: int = 0
    exclusion_rate: float = 0.14
    ancestries: int = 1

    def __post_init__(self) -> None:
        _require_count("--samples", self.samples, least=2)
        _require_count("--markers", self.markers, least=1)
        _require_count("--diagnoses", self.diagnoses, least=1)
        _require_count("--associations", self.planted_cells, least=0, most=self.markers * self.diagnoses)
        _require_count("--ancestries", self.ancestries, least=1, most=MOST_ANCESTRIES)
        _require_count("--seed", self.seed, least=0)
        _require_count("--control-groups", self.control_groups, least=0, most=self.diagnoses)
        _require_rate("--missing-rate", self.missing_rate, zero_allowed=True)
        _require_rate("--exclusion-rate", self.exclusion_rate, zero_allowed=True)
        for option, given in (("--min-prevalence", self.min_prevalence), ("--max-prevalence", self.max_prevalence)):
            if given is not None:
                _require_rate(option, given, zero_allowed=False)
        low, high = self.prevalence
        if low > high:
            raise InputError(f"--min-prevalence {low} is above --max-prevalence {high}. Swap them.")

    @property
    def planted_cells(self) -> int:
        if self.associations is not None:
            return self.associations
        return min(USUAL_ASSOCIATIONS, max(1, self.markers // MARKERS_PER_ASSOCIATION))

    @property
    def prevalence(self) -> tuple[float, float]:
        """The lowest and highest prevalence. In a small cohort the defaults rise, so that there are cases to test."""
        low = self.min_prevalence or min(max(PREVALENCE[0], FEWEST_CASES / self.samples), self.max_prevalence or 0.5)
        return low, self.max_prevalence or max(PREVALENCE[1], low)

    def draw_frequencies(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """The effect allele frequency of every marker."""
        return log_uniform(rng, *ALLELE_FREQUENCY, self.markers)

    def draw_case_counts(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """The number of cases of every diagnosis, leaving each at least one case and one control."""
        counts = np.rint(log_uniform(rng, *self.prevalence, self.diagnoses) * self.samples)
        return np.clip(counts, 1, self.samples - 1).astype(np.int64)


def log_uniform(rng: np.random.Generator, low: float, high: float, size: int) -> NDArray[np.float64]:
    return low * (high / low) ** rng.random(size)


def _require_count(option: str, value: int, *, least: int, most: int | None = None) -> None:
    if not isinstance(value, Integral) or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise InputError(f"{option} is {value!r}. Give a whole number {allowed}.")


def _require_rate(option: str, value: float, *, zero_allowed: bool) -> None:
    if not (0 < value < 1 or (zero_allowed and value == 0)):
        lowest = "of at least 0" if zero_allowed else "above 0"
        raise InputError(f"{option} is {value!r}. Give a fraction {lowest} and below 1.")
