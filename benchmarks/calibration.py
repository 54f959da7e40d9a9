"""Error rates of adjusted scans, by simulation: python -m benchmarks.calibration [SEED]

The cohorts have three ancestries, markers private to one of them, exclusions that depend on ancestry, and case
fractions from 1 in 2,000. It takes some minutes, and exits with 1 if a rate is out of bounds.
"""

import sys
from collections.abc import Iterator

import numpy as np
from scipy.stats import binom, poisson

import gwasieve
from tests.cohorts import confounded

Checks = Iterator[tuple[str, bool]]
SAMPLES, LEVEL = 20_000, 0.05
CHANCE = 0.999  # a count may exceed its bound up to this quantile


def null_tails(rng: np.random.Generator) -> Checks:
    genotypes, status, covariates, _ = confounded(rng, SAMPLES, 10_000, np.geomspace(5e-4, 0.2, 1000))
    results = gwasieve.scan(genotypes, phenotypes=status, covariates=covariates, top=2000)
    p = results.to_pandas().p_value
    for threshold in (1e-4, 1e-5, 1e-6):
        found, bound = int((p <= threshold).sum()), threshold * results.cells_tested
        yield (
            f"null cells with p up to {threshold:g}: {found}, of {bound:.0f} allowed",
            found <= poisson.ppf(CHANCE, bound),
        )


def error_rates(rng: np.random.Generator) -> Checks:
    genotypes, status, covariates, truth = confounded(rng, SAMPLES, 2000, np.geomspace(5e-4, 0.2, 1000), planted=1500)
    for name, options in (("covariates", {}), ("strata", {"strata": "ancestry", "covariate_columns": "ancestry"})):
        rows = gwasieve.scan(genotypes, phenotypes=status, covariates=covariates, top=0, **options).to_pandas()
        effect = np.exp(truth[rows.marker_index, rows.diagnosis.astype(int)])
        for rate, wrong in (("FDR", effect == 1), ("FCR", (effect < rows.fcr_lower) | (effect > rows.fcr_upper))):
            text = f"{name}: {rate} {wrong.mean():.3f} among {len(rows):,} discoveries"
            yield text, wrong.sum() <= binom.ppf(CHANCE, len(rows), LEVEL)


def recall(rng: np.random.Generator) -> Checks:
    """At a level that puts the threshold where a large scan's would be."""
    prevalences, found = np.geomspace(5e-4, 0.9, 2000), []
    genotypes, status, covariates, _ = confounded(rng, SAMPLES // 2, 24, prevalences, planted=6000)
    for exhaustive in (False, True):
        options = {"covariates": covariates, "level": 1e-3, "top": 0, "exhaustive": exhaustive}
        rows = gwasieve.scan(genotypes, phenotypes=status, **options).to_pandas()
        found.append(set(zip(rows.marker_index, rows.diagnosis, strict=True)))
    screened, every = found
    text = f"the screen found {len(screened):,} of --exhaustive's {len(every):,} discoveries"
    yield text, screened <= every and len(screened) >= 0.999 * len(every)


def main(seed: str = "0") -> None:
    rng, passed = np.random.default_rng(int(seed)), True
    for check in (null_tails, error_rates, recall):
        for text, holds in check(rng):
            print("ok    " if holds else "FAILED", text, flush=True)
            passed &= bool(holds)
    sys.exit(not passed)


if __name__ == "__main__":
    main(*sys.argv[1:])
