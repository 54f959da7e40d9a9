"""`gwasieve scan`."""

import ctypes
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gwasieve.pipeline.caches import cache_folder
from gwasieve.pipeline.options import ScanOptions


def _in(panel: str) -> Any:
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=panel, **more)


_output, _people, _events, _genotypes = map(_in, ("Output", "Diagnoses", "Diagnoses from codes", "Genotypes"))
_filters, _adjusting, _testing, _running = map(_in, ("Filters", "Adjustment", "Statistics", "Running"))
HELP = {  # of the options that `select` has too
    "procedure": "bh (Benjamini-Hochberg), by (Benjamini-Yekutieli), bonferroni, hierarchical or bayes.",
    "family": "Control the error rate among all cells, or in each diagnosis alone.",
    "level": "The error rate of discoveries, and of their intervals.",
    "prior_probability": "The chance that a cell is associated, or 'estimate' to fit it to the scan.",
    "correction": "For the winner's curse: empirical-bayes, file-drawer, flat or conditional.",
    "by_locus": "Control the error rate among loci rather than cells.",
    "locus_kb": "How far from its lead marker a locus reaches.",
    "locus_r2": "The least r² with the lead marker, given genotypes.",
}

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def scan(
    inputs: Annotated[
        list[str], Argument(help="Genotypes (.bed, .pgen, BGEN, VCF, BCF, Parquet), or files or folders of counts.")
    ],
    out: Annotated[str, _output("The folder for the results.", metavar="DIR")],
    top: Annotated[
        int, _output("Besides discoveries, keep this many by p-value and by Bayes factor.")
    ] = ScanOptions.top,
    all: Annotated[bool, _output("Also write every cell, to DIR/cells.", "--all")] = False,
    overwrite: Annotated[
        bool, _output("Replace a different scan in DIR. The same one resumes.", "--overwrite")
    ] = False,
    phenotypes: Annotated[
        Path | None, _people("A row a person, a column a diagnosis. Without it, the .fam's status.", metavar="FILE")
    ] = None,
    diagnoses: Annotated[
        list[str] | None, _people("Names, patterns, or 'all' for every case/control column.", metavar="A,B")
    ] = None,
    coding: Annotated[str | None, _people("Control/case, if the values leave it open.", metavar="0/1|1/2")] = None,
    id_column: Annotated[
        str | None, _people("The column of sample IDs, if its name is unusual.", metavar="NAME")
    ] = None,
    diagnosis_column: Annotated[
        str | None, _people("A column of exclusive diagnoses, to test against --control.", metavar="NAME")
    ] = None,
    control: Annotated[str | None, _people("That column's label for the controls.", metavar="LABEL")] = None,
    events: Annotated[Path | None, _events("A row a person and code.", metavar="FILE")] = None,
    code_map: Annotated[
        Path | None, _events("Maps codes to diagnoses, such as ICD to phecodes.", metavar="FILE")
    ] = None,
    rollup: Annotated[
        Path | None, _events("Makes a case of a diagnosis a case of its parents.", metavar="FILE")
    ] = None,
    exclusions: Annotated[
        Path | None, _events("Related diagnoses that bar a person as a control.", metavar="FILE")
    ] = None,
    sex_restrictions: Annotated[Path | None, _events("Diagnoses of one sex only.", metavar="FILE")] = None,
    min_code_count: Annotated[int, _events("Events that make a case. People with fewer are excluded.")] = 1,
    min_certainty: Annotated[float, _genotypes("A dosage less certain than this is missing.")] = 0.0,
    bgen_effect_allele: Annotated[
        str, _genotypes("Which of a BGEN's alleles to count.", metavar="first|second")
    ] = "second",
    keep: Annotated[Path | None, _filters("Only these samples.", metavar="FILE")] = None,
    remove: Annotated[Path | None, _filters("Not these samples.", metavar="FILE")] = None,
    extract: Annotated[Path | None, _filters("Only these markers.", metavar="FILE")] = None,
    exclude: Annotated[Path | None, _filters("Not these markers.", metavar="FILE")] = None,
    region: Annotated[list[str] | None, _filters("Only markers here. Repeatable.", metavar="CHR[:FROM-TO]")] = None,
    min_mac: Annotated[int, _filters("The least minor allele count.")] = 0,
    min_maf: Annotated[float, _filters("The least minor allele frequency.")] = 0.0,
    max_missing: Annotated[float, _filters("The largest share of a marker's genotypes that may be missing.")] = 1.0,
    min_cases: Annotated[int, _filters("The fewest cases that a diagnosis may have.")] = 0,
    covariates: Annotated[list[Path] | None, _adjusting("A row a person. Repeatable.", metavar="FILE")] = None,
    covariate_columns: Annotated[
        list[str] | None, _adjusting("By default, every column of --covariates.", metavar="A,B")
    ] = None,
    strata: Annotated[
        list[str] | None, _adjusting("Compare only people who are alike in these columns.", metavar="A,B")
    ] = None,
    pcs: Annotated[int, _adjusting("Compute this many principal components, and adjust for them.", metavar="K")] = 0,
    unadjusted: Annotated[bool, _adjusting("Accept a genotype scan that ignores ancestry.", "--unadjusted")] = False,
    exhaustive: Annotated[bool, _adjusting("With covariates, give every cell the full test.", "--exhaustive")] = False,
    model: Annotated[str, _testing("additive, allelic, dominant or recessive.", metavar="NAME")] = ScanOptions.model,
    procedure: Annotated[str, _testing(HELP["procedure"], metavar="NAME")] = ScanOptions.procedure,
    family: Annotated[str, _testing(HELP["family"], metavar="all|diagnosis")] = ScanOptions.family,
    level: Annotated[float, _testing(HELP["level"])] = ScanOptions.level,
    prior: Annotated[str | None, _testing("The Beta prior of a plain 2×2 scan; by default 1,1.", metavar="A,B")] = None,
    prior_probability: Annotated[str, _testing(HELP["prior_probability"], metavar="P|estimate")] = str(
        ScanOptions.prior_probability
    ),
    correction: Annotated[str, _testing(HELP["correction"], metavar="NAME")] = ScanOptions.correction,
    by_locus: Annotated[bool, _testing(HELP["by_locus"], "--by-locus")] = False,
    locus_kb: Annotated[float, _testing(HELP["locus_kb"])] = ScanOptions.locus_kb,
    locus_r2: Annotated[float, _testing(HELP["locus_r2"])] = ScanOptions.locus_r2,
    part: Annotated[str | None, _running("Do share I of N and stop; finish without --part.", metavar="I/N")] = None,
    scheduler: Annotated[str | None, _running("Run on the Dask cluster at this address.", metavar="ADDRESS")] = None,
    dry_run: Annotated[bool, _running("Print the plan and its estimates, and stop.", "--dry-run")] = False,
    device: Annotated[str, _running("cpu, gpu, or auto: a GPU if JAX sees one.", metavar="NAME")] = ScanOptions.device,
    threads: Annotated[int | None, _running("By default, the cores that this job was given.")] = None,
    memory: Annotated[str | None, _running("Such as 8G. By default, what this job was given.", metavar="SIZE")] = None,
) -> None:
    """Test every marker against every diagnosis, and rank the results.

    Example: gwasieve scan cohort.bed --phenotypes diagnoses.tsv --unadjusted --out results
    """
    options = dict(locals())
    for option in ("diagnoses", "covariate_columns", "strata"):
        if options[option] is not None:
            options[option] = [name for names in options[option] for name in names.split(",") if name]
    scan_and_report(options.pop("inputs"), **options)


def prepare_process(device: str | None) -> None:
    """The command line owns its process, so it may set what the libraries read when they load."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # keep freed blocks: page faults cost a tenth of a scan
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 48 << 20)
    if folder := cache_folder():
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    if device == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.setdefault("JAX_CPU_ENABLE_ASYNC_DISPATCH", "false")  # a block stays on the core that counted it


def scan_and_report(inputs: list[str], **options: Any) -> Any:
    prepare_process(options.get("device"))

    import gwasieve
    from gwasieve.cli.progress import progress_display
    from gwasieve.cli.summary import print_summary

    with progress_display("cells") as progress:
        results = gwasieve.scan(inputs, progress=progress, **options)
    if options.get("dry_run"):
        print(results)
    elif results is None:
        print(f"Share {options['part']} is done. When all are, run the same command without --part to finish.")
    else:
        print_summary(results)
    return results
