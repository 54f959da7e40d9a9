"""Work out what a scan was given, and open and check it. Needs no JAX, so refusals are quick."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gwasieve.errors import InputError
from gwasieve.io.count_files import open_counts
from gwasieve.io.counts import TABLE_COLUMNS, CountsTable, MemoryCounts
from gwasieve.io.genotype_formats import GenotypeOptions, find_genotypes, open_genotypes, open_genotypes_in_memory
from gwasieve.pipeline.cohort import Cohort, make_cohort
from gwasieve.pipeline.count_filters import CountFilters
from gwasieve.pipeline.filters import MarkerFilters
from gwasieve.pipeline.input_checks import check_count_options, check_genotype_options
from gwasieve.pipeline.options import ScanOptions
from gwasieve.pipeline.resources import available_threads

__all__ = ["Cohort", "Counts", "open_inputs"]


@dataclass(frozen=True)
class Counts:
    tables: list[CountsTable]
    paths: list[Path]
    fingerprints: list[dict[str, object]]
    filters: CountFilters


@dataclass(frozen=True)
class _Input:
    path: Path
    is_genotypes: bool


def open_inputs(source: Any, options: ScanOptions) -> Cohort | Counts:
    reading = GenotypeOptions(options.min_certainty, options.bgen_effect_allele, options.threads or available_threads())
    marker_filters = MarkerFilters(options)  # first, since opening the input may take long
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, list | tuple) and all(isinstance(item, str | os.PathLike) for item in source):
        inputs = [found for item in source for found in _resolve(os.fspath(item))]
        _check_together(inputs)
        paths = [each.path for each in inputs]
        if not inputs[0].is_genotypes:
            check_count_options(options, is_two_by_two=True)
            return _counts(open_counts(paths), paths, marker_filters, options)
        check_genotype_options(options, paths)
        return make_cohort([open_genotypes(path, reading) for path in paths], paths, marker_filters, options)
    if (genotypes := open_genotypes_in_memory(source, reading)) is None:
        return _counts([MemoryCounts(source)], [], marker_filters, options)
    check_genotype_options(options, [])
    return make_cohort([genotypes], [], marker_filters, options)


def _resolve(text: str) -> list[_Input]:
    """Genotypes are named by their main file, whichever of their files or their prefix was given. Patterns expand."""
    if genotypes := find_genotypes(text):
        return [_Input(genotypes, is_genotypes=True)]
    if Path(text).exists():
        return [_Input(Path(text), is_genotypes=False)]
    if matches := sorted(glob.glob(text)):  # noqa: PTH207
        return list(dict.fromkeys(found for match in matches for found in _resolve(match)))
    raise InputError(f"{text}: there is no such file or folder. Check the path.")


def _check_together(inputs: list[_Input]) -> None:
    if not inputs:
        raise InputError("No input was given. Name some genotypes or counts.")
    seen: set[Path] = set()
    for each in inputs:
        if (path := each.path.resolve()) in seen:
            raise InputError(f"{each.path} is given twice, which would count its cells twice. Name each input once.")
        seen.add(path)
    if len(kinds := {each.is_genotypes: each.path for each in reversed(inputs)}) > 1:
        raise InputError(
            f"{kinds[True]} holds genotypes and {kinds[False]} does not. Scan genotypes or counts, one kind at a "
            "time; a table of diagnoses goes after --phenotypes."
        )


def _counts(tables: list[CountsTable], paths: list[Path], markers: MarkerFilters, options: ScanOptions) -> Counts:
    first = tables[0]
    check_count_options(options, is_two_by_two=first.count_columns == TABLE_COLUMNS)
    for table in tables:
        if table.count_columns != first.count_columns:
            raise InputError(
                f"{first.origin} has the columns {', '.join(first.count_columns)}, but {table.origin} has "
                f"{', '.join(table.count_columns)}. Give every file the same kind of counts."
            )
    if not any(table.rows for table in tables):
        raise InputError(f"{first.origin} has no rows. Give a row for each marker and diagnosis.")
    filters = CountFilters(markers, options.min_mac, options.min_maf, options.min_cases)
    filters.check(tables)
    return Counts(tables, paths, [*(table.fingerprint for table in tables), *markers.fingerprints], filters)
