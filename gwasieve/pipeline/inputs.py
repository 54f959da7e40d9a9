"""Work out what a scan was given, and open and check it. Needs no JAX, so refusals are quick."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwasieve.errors import InputError
from gwasieve.io.cohort import Diagnoses
from gwasieve.io.counts import TABLE_COLUMNS, CountsTable, MemoryCounts, is_parquet, parquet_files
from gwasieve.io.fingerprints import digest
from gwasieve.io.genotype_array import GenotypeArray
from gwasieve.io.genotypes import Genotypes
from gwasieve.io.phenotypes import diagnoses_from_columns, diagnoses_from_fam, read_phenotypes
from gwasieve.io.plink import SUFFIXES, BedFile
from gwasieve.pipeline.options import ScanOptions

MOST_SAMPLES = 50_000_000
MOST_DIAGNOSES = 100_000


@dataclass(frozen=True)
class Cohort:
    files: list[Genotypes]
    diagnoses: Diagnoses  # over the samples of the first file
    paths: list[Path]
    fingerprints: list[dict[str, object]]
    kept: NDArray[np.bool_]  # samples; the others are neither cases nor controls
    skipped_samples: dict[str, int]  # by reason
    chosen_markers: list[NDArray[np.bool_]]  # a mask a file
    skipped_markers: dict[str, int]
    sex: NDArray[np.uint8] | None


@dataclass(frozen=True)
class Counts:
    tables: list[CountsTable]
    paths: list[Path]
    fingerprints: list[dict[str, object]]


def open_inputs(source: Any, options: ScanOptions) -> Cohort | Counts:
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, list | tuple) and all(isinstance(item, str | os.PathLike) for item in source):
        return _open_files([found for item in source for found in _resolve(os.fspath(item))], options)
    if isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
        return _counts([MemoryCounts(source)], [], options)
    _check_genotype_options(options)
    if options.phenotypes is None:
        raise InputError("An array of genotypes has no diagnoses. Give `phenotypes`, with a row for each of its rows.")
    return _cohort([GenotypeArray(source)], [], options)


def _resolve(text: str) -> list[Path]:
    """A fileset is named by its .bed, whichever of its files or its prefix was given. Patterns are expanded."""
    path = Path(text)
    if path.suffix in SUFFIXES and path.exists():
        return [path.with_suffix(".bed")]
    if not path.is_file() and Path(text + ".bed").is_file():
        return [Path(text + ".bed")]
    if path.exists():
        return [path]
    if matches := sorted(glob.glob(text)):  # noqa: PTH207
        return list(dict.fromkeys(found for match in matches for found in _resolve(match)))
    raise InputError(f"{text}: there is no such file or folder. Check the path.")


def _open_files(paths: list[Path], options: ScanOptions) -> Cohort | Counts:
    if not paths:
        raise InputError("No input was given. Name a .bed file, or counts in Parquet.")
    seen: set[Path] = set()
    for path in paths:
        if path.absolute() in seen:
            raise InputError(f"{path} is given twice, which would count its cells twice. Name each input once.")
        seen.add(path.absolute())
        if path.suffix != ".bed" and not path.is_dir() and not is_parquet(path):
            raise InputError(
                f"{path} is neither a PLINK .bed nor Parquet. Convert genotypes with `plink2 --make-bed`, save counts "
                "as Parquet, or give a table of diagnoses with --phenotypes."
            )
    beds, others = [path for path in paths if path.suffix == ".bed"], [path for path in paths if path.suffix != ".bed"]
    if beds and others:
        raise InputError(f"{beds[0]} holds genotypes and {others[0]} counts. Scan one kind at a time.")
    if others:
        return _counts([table for path in others for table in parquet_files(path)], paths, options)
    _check_genotype_options(options)
    return _cohort([BedFile(path) for path in beds], paths, options)


def _check_genotype_options(options: ScanOptions) -> None:
    _check_prior(options, is_two_by_two=False)
    if not options.unadjusted:
        raise InputError(
            "A scan of genotypes must say how it adjusts for ancestry, which alone gives false discoveries. This "
            "version has no --covariates, --strata or --pcs. If the cohort is of one ancestry, or you accept the risk, "
            "add --unadjusted, and check each diagnosis's inflation afterwards."
        )


def _check_prior(options: ScanOptions, *, is_two_by_two: bool) -> None:
    if options.prior is not None and options.model == "additive" and not is_two_by_two:
        raise InputError(
            "--prior applies to plain 2×2 tables, and the additive model has none. "
            "Leave it out, or choose --model allelic, dominant or recessive."
        )


def _cohort(files: list[Genotypes], paths: list[Path], options: ScanOptions) -> Cohort:
    first, phenotypes = files[0], options.phenotypes
    if len(first.samples) > MOST_SAMPLES:
        raise InputError(f"{first.samples.origin} has {len(first.samples):,} samples. The limit is {MOST_SAMPLES:,}.")
    choice: dict[str, Any] = {"diagnoses": options.diagnoses, "coding": options.coding}
    if phenotypes is None:
        assert isinstance(first, BedFile)
        _refuse_given(options, ("diagnoses", "coding", "id_column"), "applies to a table given with --phenotypes")
        diagnoses = diagnoses_from_fam(first.status, first.samples.origin)
    elif (isinstance(first, GenotypeArray) and not options.id_column) or not _has_columns(phenotypes):
        diagnoses = diagnoses_from_columns(phenotypes, len(first.samples), **choice)
    else:
        diagnoses = read_phenotypes(phenotypes, first.samples, id_column=options.id_column, **choice)
    check_diagnosis_count(len(diagnoses.names))
    # What was parsed, rather than the file: it holds no IDs, and saving the table again changes nothing.
    parsed: dict[str, object] = {"path": os.fspath(phenotypes)} if isinstance(phenotypes, str | os.PathLike) else {}
    parsed["digest"] = digest([repr(diagnoses.names).encode(), diagnoses.cases.ravel(), diagnoses.controls.ravel()])
    fingerprints = [*(each for file in files for each in file.fingerprints), parsed]
    kept, chosen = np.ones(len(first.samples), np.bool_), [np.ones(file.markers, np.bool_) for file in files]
    return Cohort(files, diagnoses, paths, fingerprints, kept, {}, chosen, {}, first.samples.sex)


def _has_columns(table: Any) -> bool:
    """Whether a table can hold IDs; a bare array cannot."""
    return isinstance(table, str | os.PathLike | Mapping) or hasattr(table, "__arrow_c_stream__")


def _counts(tables: list[CountsTable], paths: list[Path], options: ScanOptions) -> Counts:
    _refuse_given(options, ("phenotypes", "diagnoses", "coding", "id_column"), "applies to genotypes, not to counts")
    first = tables[0]
    for table in tables:
        if table.count_columns != first.count_columns:
            raise InputError(
                f"{first.origin} has the columns {', '.join(first.count_columns)}, but {table.origin} has "
                f"{', '.join(table.count_columns)}. Give every file the same kind of counts."
            )
    if not any(table.rows for table in tables):
        raise InputError(f"{first.origin} has no rows. Give a row for each marker and diagnosis.")
    _check_prior(options, is_two_by_two=first.count_columns == TABLE_COLUMNS)
    return Counts(tables, paths, [table.fingerprint for table in tables])


def check_diagnosis_count(count: int) -> None:
    if count > MOST_DIAGNOSES:
        raise InputError(f"The input has {count:,} diagnoses. The limit is {MOST_DIAGNOSES:,}: split them among scans.")


def _refuse_given(options: ScanOptions, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}. Leave it out.")
