"""Peers for a scan with covariates, each timed on a slice of the markers and scaled."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.inputs import SAMPLES, Cohort
from benchmarks.measuring import run
from benchmarks.plink import copy_columns

PRODUCT_MARKERS = 2000
PLINK_MARKERS, PLINK_DIAGNOSES = (200, 1200), 4


def product_seconds(cohort: Cohort) -> float:
    """Genotypes times residuals in float32, which any dense score test needs, with nothing read or unpacked."""
    rng = np.random.default_rng(0)
    genotypes, residuals = (rng.random((rows, SAMPLES), np.float32) for rows in (PRODUCT_MARKERS, cohort.diagnoses))
    start = time.perf_counter()
    genotypes @ residuals.T
    return (time.perf_counter() - start) * cohort.markers / PRODUCT_MARKERS


def plink2_seconds(cohort: Cohort) -> float:
    """From the difference between two slices, so that loading and null models are counted once."""
    files = cohort.files
    with tempfile.TemporaryDirectory(dir=files.genotypes.parent) as folder:
        phenotypes = Path(folder, "diagnoses.tsv")
        copy_columns(files.phenotypes, phenotypes, list(range(2 + PLINK_DIAGNOSES)))
        command = ["plink2", "--bfile", files.genotypes.with_suffix(""), "--pheno", phenotypes, "--1"]
        command += ["--covar", files.covariates, "--covar-variance-standardize", "--pfilter", "1e-4"]
        command += ["--covar-name", "age-PC10"]  # PLINK refuses the ancestry column, which the PCs repeat
        command += ["--no-psam-pheno", "--vif", "1e6"]  # the simulated PCs all reflect ancestry, and so correlate
        command += ["--glm", "cc-residualize", "hide-covar", "--out", Path(folder, "out")]
        few, more = (
            run([*command, "--thin-count", str(min(count, cohort.markers))]).seconds for count in PLINK_MARKERS
        )
    cells = (PLINK_MARKERS[1] - PLINK_MARKERS[0]) * PLINK_DIAGNOSES
    return few + (more - few) / cells * cohort.markers * cohort.diagnoses
