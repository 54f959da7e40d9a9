"""A whole scan: plan, scan the parts, select, infer, merge."""

import time
from functools import partial, reduce

import jax
import numpy as np

from gwasieve.errors import InputError
from gwasieve.io.files import write_parquet
from gwasieve.io.store import CELLS, DIAGNOSES, RESULTS, Store
from gwasieve.pipeline.all_cells import check_disk
from gwasieve.pipeline.devices import choose_device
from gwasieve.pipeline.inference import infer_part
from gwasieve.pipeline.inputs import Cohort, Counts
from gwasieve.pipeline.merge import diagnosis_table, write_results
from gwasieve.pipeline.options import ScanOptions
from gwasieve.pipeline.plan import make_plan, make_store
from gwasieve.pipeline.provenance import provenance
from gwasieve.pipeline.resources import available_memory, available_threads
from gwasieve.pipeline.scan_part import SUMMARY
from gwasieve.pipeline.selection import select
from gwasieve.pipeline.summary import Summary
from gwasieve.pipeline.workers import Progress, Workers

_BASE_MEMORY = 600 << 20  # Python, the libraries and their compiled code


def run_scan(inputs: Cohort | Counts, options: ScanOptions, progress: Progress | None, started: float) -> None:
    """Leave a finished scan in `options.out` or, with `options.part`, that share of its parts."""
    device, store = choose_device(options.device), make_store(inputs, options)
    if store.is_finished():
        if options.part or not options.overwrite:
            return
        store.discard_parts()
    is_new = not store.parts.exists()
    store.claim(overwrite=options.overwrite)
    try:
        _run(inputs, options, store, device, progress, started)
    except InputError:
        if is_new:  # or the corrected input would be refused as a different scan
            store.discard_parts()
        raise


def _run(
    inputs: Cohort | Counts,
    options: ScanOptions,
    store: Store,
    device: jax.Device,
    progress: Progress | None,
    started: float,
) -> None:
    threads = options.threads or available_threads()
    plan = make_plan(inputs, options, store, device, threads)
    spare_memory = (options.memory or available_memory()) - _BASE_MEMORY
    workers = Workers(plan, max(1, min(threads, spare_memory // plan.source.block_bytes)), progress)
    workers.seconds["reading"] = time.perf_counter() - started

    share, shares = options.part or (1, 1)
    parts = workers.unscanned(plan.parts[share - 1 :: shares], plan.lowest_bin)
    if options.all:
        check_disk(plan, parts)
    workers.scan(parts, plan.lowest_bin)
    if options.part:
        return

    summaries = (Summary.read(store.part_file(part.index, SUMMARY)) for part in plan.parts)
    summary = reduce(lambda merged, each: merged.merge(each, options.top), summaries)
    with store.scratch() as scratch:
        selection = select(plan, summary, workers, scratch)
        discoveries = selection.discoveries
        inferred = workers.run("estimating", partial(infer_part, plan, selection), plan.parts, discoveries.count)
        with workers.timing("merging"):
            write_results(
                [part.path for part in inferred], discoveries.count + len(selection.top_cells), scratch / RESULTS
            )
            diagnoses = diagnosis_table(
                plan, summary, discoveries, reduce(np.add, (part.discoveries for part in inferred))
            )
            write_parquet(scratch / DIAGNOSES, [diagnoses])
        workers.seconds["total"] = time.perf_counter() - started
        tested = int(summary.tested.sum())
        record = {
            "cells_tested": tested,
            "discoveries": discoveries.count,
            "p_threshold": discoveries.threshold if discoveries.count else None,
            "fcr_level": 1 - discoveries.threshold if discoveries.count else None,
            "files": [RESULTS, DIAGNOSES, *([CELLS] if options.all else [])],
        }
        store.publish(scratch, record | provenance(plan, diagnoses, workers, tested))
