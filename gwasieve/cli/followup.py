"""The commands that take a closer look at one table, marker or locus."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import gwasieve
from gwasieve.cli.finished import Folder, Overwrite
from gwasieve.cli.panels import in_panel
from gwasieve.errors import InputError

_setting, _what = map(in_panel, ("Settings", "Contents"))
Level = Annotated[float, _setting("Intervals have level one minus this.")]
Markers = Annotated[list[str] | None, _what("A marker's name.", metavar="NAME")]
Indices = Annotated[list[int] | None, _what("Instead of --marker, where names repeat.")]
Diagnoses = Annotated[list[str] | None, _what("Repeat for each diagnosis. By default, all.", metavar="NAME")]
Unadjusted = Annotated[bool, _setting("Use raw counts although the scan was adjusted.", "--unadjusted")]


def _markers(names: list[str] | None, indices: list[int] | None) -> list[str | int]:
    return [*(names or []), *(indices or [])]


def _one_marker(names: list[str] | None, indices: list[int] | None) -> str | int:
    if len(markers := _markers(names, indices)) != 1:
        raise InputError(f"{len(markers)} markers were given. Give one --marker, or one --marker-index.")
    return markers[0]


def _numbers(option: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(each) for each in text.split(",")]
    except ValueError:
        raise InputError(f'{option} cannot be "{text}". Give a number for each diagnosis, with commas.') from None


def table(
    case_count: Annotated[int, Argument(help="Cases that show the feature.")],
    case_total: Annotated[int, Argument(help="All cases.")],
    control_count: Annotated[int, Argument(help="Controls that show the feature.")],
    control_total: Annotated[int, Argument(help="All controls.")],
    prior: Annotated[str, _setting("The Beta prior on each rate.", metavar="A,B")] = "1,1",
    prior_probability: Annotated[float, _setting("The chance of an association, beforehand.")] = 1e-4,
    level: Level = 0.05,
    incidence: Annotated[float | None, _setting("Of the diagnosis: adds a patient's odds of it.")] = None,
    selected_at: Annotated[
        float | None, _setting("The p-value that the table had to pass: adds odds ratios that allow for that.")
    ] = None,
) -> None:
    """One 2×2 table's Bayes factor, Fisher's and Barnard's tests, and odds ratios.

    Example: gwasieve table 12 15 7 15
    """
    findings = gwasieve.followup.table(
        case_count,
        case_total,
        control_count,
        control_total,
        prior=prior,
        prior_probability=prior_probability,
        level=level,
        incidence=incidence,
        selected_at=selected_at,
    )
    print(findings)


def compare(
    folder: Folder,
    marker: Markers = None,
    marker_index: Indices = None,
    diagnosis: Diagnoses = None,
    contrast: Annotated[
        str | None, _setting("Weights that sum to zero, one a diagnosis. By default, all pairs.", metavar="A,B,…")
    ] = None,
    level: Level = 0.05,
) -> None:
    """Compare one marker's effects across diagnoses, allowing for shared controls.

    Example: gwasieve compare results --marker rs7903146 --diagnosis T1D --diagnosis T2D
    """
    chosen, weights = _one_marker(marker, marker_index), _numbers("--contrast", contrast)
    print(gwasieve.followup.compare(folder, chosen, diagnosis, contrast=weights, level=level))


def joint(
    folder: Folder,
    diagnosis: Annotated[str, _what("The diagnosis to model.", metavar="NAME")],
    region: Annotated[str, _what("The locus.", metavar="CHR:FROM-TO")],
    max_size: Annotated[int, _setting("The most markers in a model.")] = 3,
    level: Level = 0.05,
) -> None:
    """Pick a joint model among a locus's markers, with intervals that hold after that choice.

    Example: gwasieve joint results --diagnosis T2D --region 10:112,950,000-113,050,000
    """
    print(gwasieve.followup.joint(folder, diagnosis, region, max_size=max_size, level=level))


def features(
    folder: Folder,
    marker: Markers = None,
    marker_index: Indices = None,
    diagnosis: Diagnoses = None,
    incidence: Annotated[
        str | None, _setting("Of each diagnosis: adds a patient's odds of it.", metavar="A,B,…")
    ] = None,
    level: Level = 0.05,
    unadjusted: Unadjusted = False,
) -> None:
    """Tabulate a few markers' joint genotypes against diagnoses, with the evidence that each genotype gives.

    Example: gwasieve features results --marker rs429358 --marker rs7412 --diagnosis AD --incidence 0.02
    """
    chosen, shares = _markers(marker, marker_index), _numbers("--incidence", incidence)
    print(gwasieve.followup.features(folder, chosen, diagnosis, incidence=shares, level=level, unadjusted=unadjusted))


def aggregate(
    folder: Folder,
    marker: Markers = None,
    marker_index: Indices = None,
    diagnosis: Diagnoses = None,
    unadjusted: Unadjusted = False,
) -> None:
    """Tell whether a marker's effect looks dominant, recessive or general, and which diagnoses share it.

    Example: gwasieve aggregate results --marker rs7903146
    """
    chosen = _one_marker(marker, marker_index)
    print(gwasieve.followup.aggregate(folder, chosen, diagnosis, unadjusted=unadjusted))


def selection_demo(
    out: Annotated[Path | None, _setting("A folder for the plots.", metavar="DIR")] = None,
    runs: Annotated[int, _setting("How many simulations to average.")] = 1000,
    seed: Annotated[int, _setting("Of the random numbers.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Reproduce Yekutieli's simulation: how often each kind of interval misses after selection.

    Example: gwasieve selection-demo --out plots
    """
    print(gwasieve.followup.selection_demo(out, runs=runs, seed=seed, overwrite=overwrite))
