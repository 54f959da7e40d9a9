"""`gwasieve select`."""

from typing import Annotated

from gwasieve.cli.finished import Folder
from gwasieve.cli.panels import in_panel
from gwasieve.cli.progress import progress_display
from gwasieve.cli.scan import HELP, prepare_process

_output, _testing, _running = map(in_panel, ("Output", "Statistics (by default, as in the scan)", "Running"))


def select(
    folder: Folder,
    out: Annotated[str, _output("The folder for the new results.", metavar="DIR2")],
    overwrite: Annotated[bool, _output("Replace a different scan in DIR2.", "--overwrite")] = False,
    procedure: Annotated[str | None, _testing(HELP["procedure"], metavar="NAME")] = None,
    family: Annotated[str | None, _testing(HELP["family"], metavar="all|diagnosis")] = None,
    level: Annotated[float | None, _testing(HELP["level"])] = None,
    prior_probability: Annotated[str | None, _testing(HELP["prior_probability"], metavar="P|estimate")] = None,
    correction: Annotated[str | None, _testing(HELP["correction"], metavar="NAME")] = None,
    by_locus: Annotated[bool | None, _testing(HELP["by_locus"], "--by-locus/--by-cell")] = None,
    locus_kb: Annotated[float | None, _testing(HELP["locus_kb"])] = None,
    locus_r2: Annotated[float | None, _testing(HELP["locus_r2"])] = None,
    scheduler: Annotated[str | None, _running("Run on the Dask cluster at this address.", metavar="ADDRESS")] = None,
    device: Annotated[str | None, _running("cpu, gpu, or auto: a GPU if JAX sees one.", metavar="NAME")] = None,
    threads: Annotated[int | None, _running("By default, the cores that this job was given.")] = None,
    memory: Annotated[str | None, _running("Such as 8G. By default, what this job was given.", metavar="SIZE")] = None,
) -> None:
    """Apply another level or procedure to a finished scan, from its stored candidates where they suffice.

    Example: gwasieve select results --level 0.01 --out stricter
    """
    options = {name: value for name, value in locals().items() if value is not None}
    prepare_process(device)

    from gwasieve import reselect
    from gwasieve.cli.summary import print_summary

    with progress_display("cells") as progress:
        results = reselect.select(options.pop("folder"), progress=progress, **options)
    print_summary(results)
