"""Rank the parts' rows into one file, in bounded memory, and tabulate the diagnoses."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwasieve.io.arrays import from_numpy, nullable, numbers, strings
from gwasieve.io.files import arrow_writer, read_arrow, write_parquet
from gwasieve.kernels.screen import inflation
from gwasieve.pipeline.plan import Plan
from gwasieve.pipeline.procedures import Discoveries
from gwasieve.pipeline.summary import Summary

ROWS_IN_MEMORY = 1 << 19
_MOST_BUCKETS = 128  # files open at once
_SKIP_REASONS = ("no cases", "no controls", "no marker varies among its cases and controls")


def _ranking_keys(rows: pa.RecordBatch) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by real part and then imaginary: here falling factor, then input order."""
    return -numbers(rows["log10_bf"]) + 1j * numbers(rows["cell"])


def _ranked(paths: list[Path], rows: int) -> Iterator[pa.RecordBatch]:
    """Sort in memory, or deal the rows into files by ranges of the key and sort each of those."""
    batches = (batch for path in paths for batch in read_arrow(path))
    if rows <= ROWS_IN_MEMORY:
        whole = pa.concat_batches(list(batches))
        yield whole.sort_by([("log10_bf", "descending"), ("cell", "ascending")])
        return
    count = min(-(-2 * rows // ROWS_IN_MEMORY), _MOST_BUCKETS)
    random = np.random.default_rng(0)
    keys = (_ranking_keys(batch) for path in paths for batch in read_arrow(path, ("log10_bf", "cell")))
    sample = np.sort(np.concatenate([each[random.random(len(each)) < 256 * count / rows] for each in keys]))
    splitters = sample[np.arange(1, count) * len(sample) // count]
    buckets = [paths[0].with_suffix(f".{index}.arrow") for index in range(count)]
    sizes = np.zeros(count, np.int64)
    with ExitStack() as stack:
        writers: list[pa.RecordBatchFileWriter] = []
        for batch in batches:
            writers = writers or [stack.enter_context(arrow_writer(path, batch.schema)) for path in buckets]
            bucket = np.searchsorted(splitters, _ranking_keys(batch))
            for index in np.unique(bucket):
                chosen = batch.take(from_numpy(np.flatnonzero(bucket == index)))
                writers[index].write(chosen)
                sizes[index] += len(chosen)
    for index in np.flatnonzero(sizes):
        yield from _ranked([buckets[index]], sizes[index])
        buckets[index].unlink()


def write_results(paths: list[Path], most_rows: int, target: Path) -> None:
    def numbered() -> Iterator[pa.RecordBatch]:
        rank = 1
        for rows in _ranked(paths, most_rows):
            yield rows.drop_columns("cell").add_column(0, "rank", from_numpy(np.arange(rank, rank + len(rows))))
            rank += len(rows)

    write_parquet(target, numbered())


def diagnosis_table(plan: Plan, summary: Summary, discoveries: Discoveries, found: NDArray[np.int64]) -> pa.Table:
    sizes = plan.source.group_sizes
    cases, controls = (sizes.cases, sizes.controls) if sizes else summary.largest_groups
    tested = summary.tested
    reason = np.argmax([cases == 0, controls == 0, tested == 0], axis=0)
    has_threshold = (tested > 0) & (discoveries.count > 0)
    columns = {
        "diagnosis": plan.source.diagnoses,
        "cases": from_numpy(cases),
        "controls": from_numpy(controls),
        "excluded": from_numpy(sizes.excluded) if sizes else pa.nulls(len(cases), pa.int64()),
        "cells": from_numpy(tested),
        "discoveries": from_numpy(found),
        "p_threshold": nullable(np.full(len(cases), discoveries.threshold), has_threshold),
        "fcr_level": nullable(np.full(len(cases), 1 - discoveries.threshold), has_threshold),
        "inflation": nullable(inflation(summary.score_counts)),
        "skipped": strings(_SKIP_REASONS).take(nullable(reason, tested == 0)),
    }
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))
