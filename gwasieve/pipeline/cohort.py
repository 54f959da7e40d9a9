"""Join genotypes with the people's diagnoses and covariates, and choose the samples and markers."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwasieve.errors import InputError
from gwasieve.io.cohort import Diagnoses
from gwasieve.io.covariates import Covariates, read_covariates
from gwasieve.io.events import EventOptions, read_events
from gwasieve.io.exclusive import read_exclusive
from gwasieve.io.fingerprints import digest
from gwasieve.io.genotypes import Genotypes, Inheritance
from gwasieve.io.matching import same_samples
from gwasieve.io.people import is_bare
from gwasieve.io.phenotypes import diagnoses_from_columns, diagnoses_from_fam, read_phenotypes
from gwasieve.pipeline.filters import MarkerFilters, choose_samples, nothing_left
from gwasieve.pipeline.input_checks import COVARIATE_OPTIONS, check_diagnosis_count, check_sample_count, given
from gwasieve.pipeline.options import ScanOptions
from gwasieve.pipeline.people import People, shared_people


@dataclass(frozen=True)
class Cohort:
    """Whatever has an entry a sample follows the order of the first file."""

    files: list[Genotypes]
    diagnoses: Diagnoses
    paths: list[Path]
    fingerprints: list[dict[str, object]]
    kept: NDArray[np.bool_]  # samples; the others are neither cases nor controls
    skipped_samples: dict[str, int]  # by reason
    chosen_markers: list[NDArray[np.bool_]]  # a mask a file
    skipped_markers: dict[str, int]
    sex: NDArray[np.uint8]  # MALE, FEMALE or 0
    covariates: Covariates | None
    in_memory: Any = None  # the genotypes as they were given, if they are no files


def make_cohort(files: list[Genotypes], paths: list[Path], markers: MarkerFilters, options: ScanOptions) -> Cohort:
    first = files[0]
    check_sample_count(first.samples)
    for file in files[1:]:
        same_samples(first.samples, file.samples)
    kept, skipped_samples = choose_samples(first.samples, options)
    chosen_markers, skipped_markers = markers.choose(files)
    by_position = not first.has_ids and not options.id_column

    def parse() -> People:
        covariates = _read_covariates(first, options, by_position)
        return _read_diagnoses(files, options, by_position, covariates), covariates

    diagnoses, covariates = shared_people(first, options, parse)
    sex = _read_sex(files, options, by_position, covariates)
    check_diagnosis_count(len(diagnoses.names))
    if skipped_samples:
        _leave_out(diagnoses, kept, skipped_samples)

    # What was parsed, rather than the files: it holds no IDs, and saving a table again changes nothing.
    fingerprints = [each for file in files for each in file.fingerprints]
    table = options.phenotypes if options.events is None else options.events
    fingerprints.append({"path": os.fspath(table)} if isinstance(table, str | os.PathLike) else {})
    fingerprints[-1]["digest"] = _digest(diagnoses.names, diagnoses.cases, diagnoses.controls)
    if covariates:
        labels = covariates.names, covariates.strata_names, covariates.sex_is_male_known
        fingerprints.append({"covariates": _digest(labels, covariates.matrix, covariates.stratum, covariates.sex)})
    if sex.any():
        fingerprints.append({"sex": _digest(None, sex)})
    if skipped_samples:
        fingerprints.append({"kept_samples": _digest(skipped_samples, kept)})
    if skipped_markers:
        fingerprints.append({"chosen_markers": _digest(skipped_markers, *chosen_markers)})
    return Cohort(
        files,
        diagnoses,
        paths,
        fingerprints,
        kept,
        skipped_samples,
        chosen_markers,
        skipped_markers,
        sex,
        covariates,
    )


def _digest(labels: object, *arrays: NDArray[Any] | None) -> str:
    return digest([repr(labels).encode(), *(array.ravel() for array in arrays if array is not None)])


def _leave_out(diagnoses: Diagnoses, kept: NDArray[np.bool_], skipped: dict[str, int]) -> None:
    """In place, since the rows may be large."""
    bits = np.packbits(kept, bitorder="little")
    for rows in (diagnoses.cases, diagnoses.controls):
        rows &= bits
    if not diagnoses.cases.any() and not diagnoses.controls.any():
        raise nothing_left("sample with a known diagnosis", skipped)


def _is_same_table(first: Any, second: Any) -> bool:
    are_paths = isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike)
    return Path(first).resolve() == Path(second).resolve() if are_paths else first is second


def _read_covariates(genotypes: Genotypes, options: ScanOptions, by_position: bool) -> Covariates | None:
    if not given(options, *COVARIATE_OPTIONS):
        return None
    tables = [] if options.covariates is None else options.covariates
    # A list holds tables, unless it is itself one: numbers, or rows of them.
    if not isinstance(tables, list | tuple) or any(is_bare(each) and not np.ndim(each) > 1 for each in tables[:1]):
        tables = [tables]
    if not options.covariate_columns and any(_is_same_table(table, options.phenotypes) for table in tables):
        raise InputError(
            "--phenotypes and --covariates are the same table, whose diagnoses would become covariates. "
            "Name the covariates with --covariate-columns."
        )
    return read_covariates(
        tables,
        options.phenotypes,
        genotypes.samples,
        by_position=by_position,
        columns=options.covariate_columns or None,
        strata=options.strata,
        id_column=options.id_column,
    )


def _read_sex(
    files: list[Genotypes], options: ScanOptions, by_position: bool, covariates: Covariates | None
) -> NDArray[np.uint8]:
    """The tables' word, where they say who is male, and otherwise the genotypes' own record."""
    samples = files[0].samples
    own = np.zeros(len(samples), np.uint8)
    for file in reversed(files):
        if file.samples.sex is not None:
            order = same_samples(samples, file.samples)
            at = slice(None) if order is None else order
            own[at] = np.where(file.samples.sex, file.samples.sex, own[at])
    is_needed = any(np.isin(file.inheritance, (Inheritance.X, Inheritance.Y)).any() for file in files)
    if covariates is None and is_needed and options.phenotypes is not None:
        covariates = read_covariates(
            [],
            options.phenotypes,
            samples,
            by_position=by_position,
            columns=None,
            strata=None,
            id_column=options.id_column,
        )
    if covariates is None or covariates.sex is None or not covariates.sex_is_male_known:
        return own
    if is_needed and (disputed := np.count_nonzero((own > 0) & (covariates.sex > 0) & (own != covariates.sex))):
        logging.getLogger(__name__).warning(
            f"The tables and {samples.origin} disagree on the sex of {disputed:,} samples. The tables' word is taken."
        )
    return np.where(covariates.sex, covariates.sex, own)


def _read_diagnoses(
    files: list[Genotypes], options: ScanOptions, by_position: bool, covariates: Covariates | None
) -> Diagnoses:
    genotypes, samples, phenotypes = files[0], files[0].samples, options.phenotypes
    if options.events is not None:
        sex = _read_sex(files, options, by_position, covariates)
        return read_events(options.events, samples, _event_options(options, sex))
    if options.diagnosis_column is not None and options.control is not None:
        return read_exclusive(
            phenotypes,
            samples,
            column=options.diagnosis_column,
            control=options.control,
            by_position=by_position,
            diagnoses=options.diagnoses,
            id_column=options.id_column,
        )
    if phenotypes is None:
        if genotypes.status is None:
            raise InputError(f"{samples.origin} holds no diagnoses. Give them with --phenotypes or --events.")
        return diagnoses_from_fam(genotypes.status, samples.origin)
    choice: dict[str, Any] = {"diagnoses": options.diagnoses, "coding": options.coding}
    choice["covariates"] = (*covariates.names, *covariates.strata_names) if covariates else ()
    if by_position or is_bare(phenotypes):
        return diagnoses_from_columns(phenotypes, len(samples), **choice)
    return read_phenotypes(phenotypes, samples, id_column=options.id_column, **choice)


def _event_options(options: ScanOptions, sex: NDArray[np.uint8]) -> EventOptions:
    return EventOptions(
        code_map=options.code_map,
        rollup=options.rollup,
        exclusions=options.exclusions,
        sex_restrictions=options.sex_restrictions,
        min_code_count=options.min_code_count,
        diagnoses=options.diagnoses,
        id_column=options.id_column,
        sex=sex if sex.any() else None,
    )
