"""A whole scan: plan, scan the parts, select, infer, merge."""

import platform
import sys
import time
from collections import Counter
from functools import partial, reduce
from typing import Any

import jax
import numpy as np
import pyarrow as pa

from gwasieve import __version__
from gwasieve.errors import InputError
from gwasieve.io.files import write_parquet
from gwasieve.io.store import CELLS, DIAGNOSES, RESULTS, Store
from gwasieve.pipeline.all_cells import check_disk
from gwasieve.pipeline.counts_source import CountsSource
from gwasieve.pipeline.devices import choose_device
from gwasieve.pipeline.genotype_source import GenotypeSource
from gwasieve.pipeline.inference import infer_part
from gwasieve.pipeline.inputs import Cohort, Counts
from gwasieve.pipeline.merge import diagnosis_table, write_results
from gwasieve.pipeline.options import ScanOptions
from gwasieve.pipeline.plan import Plan, make_plan, make_store
from gwasieve.pipeline.resources import available_memory, available_threads, peak_memory
from gwasieve.pipeline.scan_part import SUMMARY
from gwasieve.pipeline.selection import select
from gwasieve.pipeline.source import Source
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
    source: Source = GenotypeSource(inputs, device) if isinstance(inputs, Cohort) else CountsSource(inputs, threads)
    plan = make_plan(source, options, store, device)
    spare_memory = (options.memory or available_memory()) - _BASE_MEMORY
    workers = Workers(plan, max(1, min(threads, spare_memory // source.block_bytes)), progress)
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
        record = {
            "cells_tested": int(summary.tested.sum()),
            "discoveries": discoveries.count,
            "p_threshold": discoveries.threshold if discoveries.count else None,
            "fcr_level": 1 - discoveries.threshold if discoveries.count else None,
        }
        store.publish(scratch, record | _provenance(plan, inputs, diagnoses, workers, record["cells_tested"]))


def _provenance(
    plan: Plan, inputs: Cohort | Counts, diagnoses: pa.Table, workers: Workers, tested: Any
) -> dict[str, Any]:
    options, source, device = plan.options, plan.source, plan.statistics.device
    skipped_cells = sum(source.skipped_markers.values()) * len(diagnoses)
    libraries = (name for name in ("jax", "jaxlib", "numba", "numpy", "pyarrow") if name in sys.modules)
    reading = {name: getattr(options, name) for name in ("coding", "id_column", "unadjusted")}
    return {
        **source.facts,
        "diagnoses": len(diagnoses),
        "skipped": {
            "markers": source.skipped_markers,
            "diagnoses": Counter(diagnoses["skipped"].drop_null().to_pylist()),
            "cells": {"no variation, no cases or no controls": plan.cells - skipped_cells - tested},
        },
        "options": {
            **options.statistical(),
            **({} if "case_0" in source.table_type._fields else {"model": None}),
            **reading,
            "diagnoses": options.diagnoses and list(map(str, options.diagnoses)),
        },
        "inputs": inputs.fingerprints,
        "versions": {
            "gwasieve": __version__,
            "python": platform.python_version(),
            **{name: sys.modules[name].__version__ for name in libraries},
        },
        "device": {"platform": device.platform, "kind": device.device_kind, "threads": workers.threads},
        "parts": len(plan.parts),
        "seconds": {stage: round(seconds, 3) for stage, seconds in workers.seconds.items()},
        "peak_memory_bytes": peak_memory(),
        "files": [RESULTS, DIAGNOSES, *([CELLS] if options.all else [])],
    }
