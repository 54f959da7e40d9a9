"""CPU seconds for Benjamini-Hochberg on 16 million p-values, against SciPy, and for corrected odds ratios."""

import time
from functools import partial

import jax
import numpy as np
from scipy import stats

from benchmarks.measuring import median_seconds
from gwasieve import kernels

CELLS = 16_000_000
seconds = partial(median_seconds, clock=time.process_time)


def main() -> None:
    rng = np.random.default_rng(0)
    for share in (0.001, 0.01, 0.1):
        p = rng.random(CELLS) * np.where(rng.random(CELLS) < share, 1e-6, 1)
        theirs = seconds(partial(stats.false_discovery_control, p))
        with jax.enable_x64(True):
            ours = seconds(partial(kernels.benjamini_hochberg, p))
        print(f"{share:.1%} associated: {ours:.2f} s, SciPy {theirs:.2f} s, {theirs / ours:.1f} times as fast")
    estimate = rng.normal(0, 0.3, 1_000_000)
    prior = kernels.fit_effect_prior(estimate[:5000], 0.05)
    with jax.enable_x64(True):
        print(f"A million posteriors: {seconds(partial(kernels.effect_posterior, prior, estimate, 0.05)):.2f} s")


if __name__ == "__main__":
    main()
