"""The workloads: what each runs, and beside which peer."""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from unittest.mock import patch

from benchmarks import dense_peers, plink
from benchmarks.inputs import GROWTH, Cohort, Inputs
from benchmarks.measuring import (
    Command,
    Failed,
    Run,
    Timing,
    Unavailable,
    cold_then_warm,
    load_into_page_cache,
    median_of,
    run,
)
from benchmarks.table import Peer, Row, gigabytes
from gwasieve.simulation import SimulatedCohort

RUN_DETAILS = ("cells_tested", "discoveries", "seconds")
OPTIONS = [
    *(f"--model {model}" for model in ("allelic", "dominant", "recessive")),
    *(f"--procedure {procedure}" for procedure in ("by", "bonferroni", "hierarchical", "bayes")),
    *("--procedure bayes --prior-probability estimate", "--family diagnosis", "--correction file-drawer"),
]
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2,+popcnt",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
}
FROM_PYTHON = (
    "import sys, gwasieve; gwasieve.scan(sys.argv[1], phenotypes=sys.argv[2], unadjusted=True, out=sys.argv[-1])"
)


@dataclass(frozen=True)
class Bench:
    inputs: Inputs
    repeats: int

    def kernel(self) -> Iterator[Row]:
        tables = self.inputs.kernel()

        def calls(side: str) -> Run:
            done = run([sys.executable, "-m", "benchmarks.kernel", tables, side, str(self.repeats)])
            return replace(done, details=json.loads(done.output))

        peer = Peer("three calls of `scipy.special.betaln`", statistics.median(calls("scipy").details["seconds"]))
        for precision in ("float32", "float64"):
            done = calls(precision)
            cold, *warm = done.details["seconds"]
            ours = Timing(statistics.median(warm), cold, done.peak_bytes, warm, done.details)
            note = (
                f"{done.details['tables'] / ours.seconds / 1e6:,.0f} million tables/s; within "
                f"{done.details['largest_difference']:.1g} of SciPy on {done.details['tables_checked']:,} of them"
            )
            yield Row(f"kernel, {precision}", ours, peer, note)

    def phenome(self) -> Iterator[Row]:
        yield self._beside_plink("phenome", self._phenome_timing, self.inputs.phenome(), plink.FEW_ROWS)

    def phecodes(self) -> Iterator[Row]:
        cohort = self.inputs.phecodes()
        yield self._beside_plink("phecodes", self._scan_cohort(cohort.files), cohort, plink.FEW_ROWS)

    def strata(self) -> Iterator[Row]:
        cohort, sites = self.inputs.phenome(), self.inputs.strata()
        ours = self._scan_cohort(cohort.files, adjustment=("--covariates", sites, "--strata", "site"))
        yield self._beside_plink("strata", ours, cohort, plink.FEW_ROWS, test=("--mh", "--within", sites))

    def adjusted(self) -> Iterator[Row]:
        cohort = self.inputs.adjusted()
        ours = self._scan_cohort(cohort.files, adjustment=("--covariates", cohort.files.covariates))
        for name, seconds in (
            ("`plink2 --glm cc-residualize`", dense_peers.plink2_seconds),
            ("the float32 BLAS product alone", dense_peers.product_seconds),
        ):
            peer = self._peer(f"{name}, timed on a slice and scaled", partial(seconds, cohort))
            yield Row("adjusted", ours, peer, _work_done(ours))

    def everything(self) -> Iterator[Row]:
        cohort = self.inputs.everything()
        yield self._beside_plink("everything", self._scan_cohort(cohort.files, "--all"), cohort, ())

    def shapes(self) -> Iterator[Row]:
        for name, cohort in self.inputs.shapes().items():
            yield self._beside_plink(name, self._scan_cohort(cohort.files), cohort, plink.FEW_ROWS)

    def options(self) -> Iterator[Row]:
        usual = Peer("gwasieve on phenome", self._phenome_timing.seconds)
        for option in OPTIONS:
            ours = self._scan_cohort(self.inputs.phenome().files, *option.split())
            yield Row(f"phenome, `{option}`", ours, usual, _work_done(ours))

    def avx2(self) -> Iterator[Row]:
        usual = self._phenome_timing
        with patch.dict(os.environ, AVX2_ONLY):
            ours = self._scan_cohort(self.inputs.phenome().files)
        if ours.details["discoveries"] != usual.details["discoveries"]:
            raise Failed("the discoveries differ with AVX2 alone")
        yield Row("phenome, AVX2 only", ours, Peer("gwasieve on phenome", usual.seconds), _work_done(ours))

    def python(self) -> Iterator[Row]:
        usual, files = Peer("the command line", self._phenome_timing.seconds), self.inputs.phenome().files
        ours = self._scan([files.genotypes, files.phenotypes], program=("-c", FROM_PYTHON))
        yield Row("phenome, from Python", ours, usual, _work_done(ours))

    def single(self) -> Iterator[Row]:
        whole, start = self.inputs.single(), self.inputs.single_start()
        options, name = (*plink.ALLELIC, *plink.FEW_ROWS), f"`{plink.PLINK} --assoc`"
        ours, ours_start = self._scan_cohort(whole.files), self._scan_cohort(start.files)
        peer = self._peer(name, lambda: plink.seconds(whole, options))
        peer_start = self._peer(name, lambda: plink.seconds(start, options))
        yield Row("single", ours, peer, _work_done(ours))

        further = whole.markers - start.markers
        each = replace(ours, seconds=(ours.seconds - ours_start.seconds) / further, cold_seconds=None, warm_seconds=[])
        if peer.seconds and peer_start.seconds:
            peer = replace(peer, seconds=(peer.seconds - peer_start.seconds) / further)
        yield Row("single, each further marker", each, peer, f"from {start.markers:,} to {whole.markers:,} markers")

    def counts(self) -> Iterator[Row]:
        path = self.inputs.counts()
        load_into_page_cache(path)
        ours = self._scan([path])
        script = [sys.executable, "-m", "benchmarks.counts_script", path]
        peers = {
            "read": "importing JAX, and PyArrow reading the four count columns",
            "scipy": "SciPy script: `betaln`, `chi2.sf`, `false_discovery_control`",
            "tuned": "that script tuned by hand: `erfc`, and sorting only the small p-values",
        }
        for task, name in peers.items():
            yield Row("counts", ours, self._command_peer(name, [*script, task]), _work_done(ours))

    def crowded(self) -> Iterator[Row]:
        ours = self._scan_cohort(self.inputs.crowded().files)
        yield Row("crowded", ours, Peer("gwasieve on phenome", self._phenome_timing.seconds), _work_done(ours))

    def small(self) -> Iterator[Row]:
        ours = self._scan_cohort(self.inputs.small(), "--diagnoses", "cc")
        imports = "import jax, pyarrow.parquet"
        peer = self._command_peer(f'`python -c "{imports}"`', [sys.executable, "-c", imports])
        yield Row("small", ours, peer, _work_done(ours))

    def growth(self) -> Iterator[Row]:
        usual = self._phenome_timing
        ours = self._scan_cohort(self.inputs.phenome().files, beds=self.inputs.growth())
        if ours.details["cells_tested"] != GROWTH * usual.details["cells_tested"]:
            raise Failed(f"the scan did not test {GROWTH} times phenome's cells")
        note = (
            f"{GROWTH} links to phenome's fileset as {GROWTH} input files; {_work_done(ours)}; peak memory "
            f"{ours.peak_bytes / usual.peak_bytes - 1:+.1%} on phenome's {gigabytes(usual.peak_bytes)}"
        )
        yield Row("growth", ours, Peer(f"{GROWTH} × gwasieve on phenome", GROWTH * usual.seconds), note)

    @cached_property
    def _phenome_timing(self) -> Timing:
        return self._scan_cohort(self.inputs.phenome().files)

    def _scan_cohort(
        self, files: SimulatedCohort, *options: str, beds: Command = (), adjustment: Command = ("--unadjusted",)
    ) -> Timing:
        load_into_page_cache(files.genotypes, files.bim, files.fam, files.phenotypes)
        return self._scan([*(beds or [files.genotypes]), "--phenotypes", files.phenotypes, *adjustment, *options])

    def _scan(self, arguments: Command, program: Command = ("-m", "gwasieve", "scan")) -> Timing:
        def attempt(cache: Path) -> Run:
            with tempfile.TemporaryDirectory(dir=self.inputs.data) as folder:
                out = Path(folder, "out")
                done = run([sys.executable, *program, *arguments, "--out", out], cache)
                summary = json.loads((out / "run.json").read_text())
            return replace(done, details={name: summary[name] for name in RUN_DETAILS})

        return cold_then_warm(self.repeats, attempt)

    def _beside_plink(
        self, workload: str, ours: Timing, cohort: Cohort, output: Command, test: Command = plink.TREND
    ) -> Row:
        load_into_page_cache(cohort.files.genotypes)
        options = (*test, *output)
        try:
            few = plink.slice_size(cohort, options)
        except Unavailable as reason:
            return Row(workload, ours, Peer.missing(reason), _work_done(ours))
        name = (
            f"`{plink.PLINK} {' '.join(Path(word).name for word in options)} --all-pheno`, "
            f"timed on {few} of {cohort.diagnoses:,} diagnoses and scaled, loading counted once"
        )
        peer = self._peer(name, lambda: plink.scaled_seconds(cohort, options, few))
        return Row(workload, ours, peer, _work_done(ours))

    def _command_peer(self, name: str, command: Command) -> Peer:
        return self._peer(name, lambda: run(command).seconds)

    def _peer(self, name: str, seconds: Callable[[], float]) -> Peer:
        try:
            return Peer(name, median_of(self.repeats, seconds))
        except Unavailable as reason:
            return Peer.missing(reason)


@dataclass(frozen=True)
class Workload:
    prepare: Callable[[Inputs], object]
    measure: Callable[[Bench], Iterator[Row]]


# Those that read phenome's genotypes come together, while these are in the page cache.
WORKLOADS = {
    "kernel": Workload(Inputs.kernel, Bench.kernel),
    "phenome": Workload(Inputs.phenome, Bench.phenome),
    "options": Workload(Inputs.phenome, Bench.options),
    "avx2": Workload(Inputs.phenome, Bench.avx2),
    "python": Workload(Inputs.phenome, Bench.python),
    "single": Workload(Inputs.single_start, Bench.single),
    "growth": Workload(Inputs.growth, Bench.growth),
    "strata": Workload(Inputs.strata, Bench.strata),
    "adjusted": Workload(Inputs.adjusted, Bench.adjusted),
    "phecodes": Workload(Inputs.phecodes, Bench.phecodes),
    "crowded": Workload(Inputs.crowded, Bench.crowded),
    "counts": Workload(Inputs.counts, Bench.counts),
    "everything": Workload(Inputs.everything, Bench.everything),
    "small": Workload(Inputs.small, Bench.small),
    "shapes": Workload(Inputs.shapes, Bench.shapes),
}


def _work_done(scan: Timing) -> str:
    cells, discoveries = scan.details["cells_tested"], scan.details["discoveries"]
    return f"{cells:,} cells at {cells / scan.seconds / 1e6:.3g} million/s; {discoveries:,} discoveries"
