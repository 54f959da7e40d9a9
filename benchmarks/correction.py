"""Bias and coverage of the corrected odds ratios, by simulation: python -m benchmarks.correction [SEED]"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

import gwasieve
from gwasieve.simulation.recipe import ALLELE_FREQUENCY, log_uniform

Floats = NDArray[np.float64]
Effects = Callable[[np.random.Generator, Floats], Floats]  # log odds ratios, given the cells' standard errors
CELLS, DIAGNOSES, CONTROLS, ASSOCIATED = 500_000, 100, 100_000, 0.03
MIXED, FEW = (50, 10_000), (50, 50)
SCANS: dict[str, tuple[tuple[int, int], Effects]] = {
    "small normal effects": ((500, 5000), lambda rng, error: rng.normal(0, 0.1, len(error))),
    "normal effects": (MIXED, lambda rng, error: rng.normal(0, 0.3, len(error))),
    "heavy tails": (MIXED, lambda rng, error: rng.laplace(0, 0.2, len(error))),
    "risk alleles only": (MIXED, lambda rng, error: rng.uniform(0.3, 0.6, len(error))),
    "larger where rarer": (MIXED, lambda rng, error: np.clip(rng.normal(0, 3 * error), -4, 4)),
    "one size": (MIXED, lambda rng, error: rng.choice([-0.2, 0.2], len(error))),
    "50 cases": (FEW, lambda rng, error: rng.normal(0, 0.7, len(error))),
    "50 cases, large effects": (FEW, lambda rng, error: rng.normal(0, 1.5, len(error))),
    "50 cases, one size": (FEW, lambda rng, error: rng.choice([-1.0, 1.0], len(error))),
}


def allele_counts(rng: np.random.Generator, case_range: tuple[int, int], effects: Effects) -> pd.DataFrame:
    marker, diagnosis = np.divmod(np.arange(CELLS), DIAGNOSES)
    frequency = log_uniform(rng, *ALLELE_FREQUENCY, CELLS // DIAGNOSES)[marker]
    alleles = 2 * log_uniform(rng, *case_range, DIAGNOSES).round().astype(int)[diagnosis]
    truth = effects(rng, (alleles * frequency * (1 - frequency)) ** -0.5) * (rng.random(CELLS) < ASSOCIATED)
    return pd.DataFrame({"marker": marker, "diagnosis": diagnosis, "truth": truth}).assign(
        case_count=rng.binomial(alleles, expit(logit(frequency) + truth)),
        case_total=alleles,
        control_count=rng.binomial(2 * CONTROLS, frequency),
        control_total=2 * CONTROLS,
    )


def main(seed: str = "0") -> None:
    rng = np.random.default_rng(int(seed))
    for name, recipe in SCANS.items():
        rows = gwasieve.scan(allele_counts(rng, *recipe), top=0).to_pandas()
        covered = np.exp(rows.truth).between(rows.corrected_lower, rows.corrected_upper).mean()
        finite = rows.query("standard_error > 0")
        raw, corrected = (
            (np.sign(finite.odds_ratio - 1) * (np.log(finite[column]) - finite.truth)).mean()
            for column in ("odds_ratio", "corrected_odds_ratio")
        )
        print(f"{name}: {len(rows):,} discoveries, bias {raw:.3f}, {corrected / raw:+.0%} left, {covered:.1%} covered")


if __name__ == "__main__":
    main(*sys.argv[1:])
