"""Arrays in, arrays out. Everything here can be called inside `jit` and `vmap`, on any device."""

from gwasieve.kernels.bayes_factor import log_bayes_factor
from gwasieve.kernels.dense_counting import count_genotypes
from gwasieve.kernels.exact import estimate, exact_test, interval
from gwasieve.kernels.multiplicity import Selection, benjamini_hochberg, fcr_alpha
from gwasieve.kernels.tables import GenotypeCounts, TwoByTwo, collapse
from gwasieve.kernels.tilting import Estimate, ExactTest, Interval

__all__ = [
    "Estimate",
    "ExactTest",
    "GenotypeCounts",
    "Interval",
    "Selection",
    "TwoByTwo",
    "benjamini_hochberg",
    "collapse",
    "count_genotypes",
    "estimate",
    "exact_test",
    "fcr_alpha",
    "interval",
    "log_bayes_factor",
]
