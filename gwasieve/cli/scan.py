"""`gwasieve scan`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gwasieve.pipeline.caches import cache_folder
from gwasieve.pipeline.options import ScanOptions


def _in(panel: str) -> Any:
    return lambda text, *names, **more: Option(*names, help=text, rich_help_panel=panel, **more)


_output, _people, _testing, _running = map(_in, ("Output", "Diagnoses", "Statistics", "Running"))


def scan(
    inputs: Annotated[list[str], Argument(help="PLINK .bed files, or Parquet files or folders of counts.")],
    out: Annotated[Path, _output("The folder for the results.", metavar="DIR")],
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
    unadjusted: Annotated[bool, _testing("Accept a genotype scan that ignores ancestry.", "--unadjusted")] = False,
    model: Annotated[str, _testing("additive, allelic, dominant or recessive.", metavar="NAME")] = ScanOptions.model,
    procedure: Annotated[
        str, _testing("bh (Benjamini-Hochberg), by (Benjamini-Yekutieli) or bonferroni.", metavar="NAME")
    ] = ScanOptions.procedure,
    level: Annotated[float, _testing("The error rate of discoveries, and of their intervals.")] = ScanOptions.level,
    prior: Annotated[str | None, _testing("The Beta prior of a plain 2×2 scan; by default 1,1.", metavar="A,B")] = None,
    prior_probability: Annotated[
        float, _testing("The chance that a cell is associated.")
    ] = ScanOptions.prior_probability,
    part: Annotated[str | None, _running("Do share I of N and stop; finish without --part.", metavar="I/N")] = None,
    device: Annotated[str, _running("cpu, gpu, or auto: a GPU if JAX sees one.", metavar="NAME")] = ScanOptions.device,
    threads: Annotated[int | None, _running("By default, the cores that this job was given.")] = None,
    memory: Annotated[str | None, _running("Such as 8G. By default, what this job was given.", metavar="SIZE")] = None,
) -> None:
    """Test every marker against every diagnosis, and rank the results.

    Example: gwasieve scan cohort.bed --phenotypes diagnoses.tsv --unadjusted --out results
    """
    options = dict(locals())
    if diagnoses is not None:
        options["diagnoses"] = [name for names in diagnoses for name in names.split(",") if name]
    scan_and_report(options.pop("inputs"), **options)


def scan_and_report(inputs: list[str], **options: Any) -> Any:
    """The command line owns its process, so it may set what the libraries read when they load."""
    if folder := cache_folder():
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    if options.get("device") == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.setdefault("JAX_CPU_ENABLE_ASYNC_DISPATCH", "false")  # a block stays on the core that counted it

    import gwasieve
    from gwasieve.cli.progress import progress_display
    from gwasieve.cli.summary import print_summary

    with progress_display("cells") as progress:
        results = gwasieve.scan(inputs, progress=progress, **options)
    if results is None:
        print(f"Share {options['part']} is done. When all are, run the same command without --part to finish.")
    else:
        print_summary(results)
    return results
