"""PLINK 1.9 as a peer. Each function returns the seconds of one measurement."""

import re
import tempfile
from pathlib import Path

from benchmarks.inputs import SAMPLES, Cohort
from benchmarks.measuring import Command, Failed, run

PLINK = "plink1.9"
TREND = ("--model", "trend-only")
ALLELIC = ("--assoc",)
FEW_ROWS = ("--pfilter", "1e-4")
SLICE_GENOTYPES = 1e11  # samples × markers × diagnoses that PLINK tests in 10 to 15 seconds
MOST_SLICE_DIAGNOSES = 25


def slice_size(cohort: Cohort) -> int:
    """How many diagnoses PLINK is timed on."""
    affordable = round(SLICE_GENOTYPES / (SAMPLES * cohort.markers))
    return min(max(2, affordable), MOST_SLICE_DIAGNOSES, cohort.diagnoses)


def scaled_seconds(cohort: Cohort, options: Command) -> float:
    """The time for all diagnoses, from a run on one and a run on a few, so that loading is counted once."""
    few = slice_size(cohort)
    first = seconds(cohort, options, diagnoses=1)
    each_further = (seconds(cohort, options, diagnoses=few) - first) / (few - 1)
    return first + (cohort.diagnoses - 1) * each_further


def seconds(cohort: Cohort, options: Command, diagnoses: int = 1) -> float:
    """The time for the cohort's first diagnoses."""
    with tempfile.TemporaryDirectory(dir=cohort.files.genotypes.parent) as folder:
        phenotypes, out = Path(folder, "diagnoses.tsv"), Path(folder, "out")
        _copy_first_columns(cohort.files.phenotypes, phenotypes, diagnoses)
        files = ["--bfile", cohort.files.genotypes.with_suffix(""), "--pheno", phenotypes, "--out", out]
        done = run([PLINK, *files, "--all-pheno", "--1", "--allow-no-sex", "--keep-allele-order", *options])
        # A column that PLINK takes for a quantity is skipped, or gives a .qassoc, without any error.
        reports = [path for path in Path(folder).iterdir() if path.suffix in (".model", ".assoc")]
    if len(reports) != diagnoses or not re.search(
        rf"\b{cohort.markers} variants and {SAMPLES} people pass", done.output
    ):
        raise Failed(f"{PLINK} tested {len(reports)} of {diagnoses} diagnoses, or left out markers or samples")
    return done.seconds


def _copy_first_columns(source: Path, destination: Path, diagnoses: int) -> None:
    """PLINK reads the table again for every diagnosis, so a narrow one is in its favour."""
    columns = 2 + diagnoses
    with source.open() as wide, destination.open("w") as narrow:
        narrow.writelines("\t".join(line.rstrip("\n").split("\t", columns)[:columns]) + "\n" for line in wide)
