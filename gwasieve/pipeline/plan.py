"""Cut a scan into parts. The plan depends on the inputs and options alone, so every process makes the same one."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

from gwasieve import __version__
from gwasieve.io.fingerprints import digest
from gwasieve.io.store import Store
from gwasieve.kernels.screen import P_FLOOR
from gwasieve.kernels.tables import Model, TwoByTwo
from gwasieve.pipeline.counts_source import CountsSource
from gwasieve.pipeline.genotype_source import GenotypeSource
from gwasieve.pipeline.inputs import Cohort, Counts
from gwasieve.pipeline.options import ScanOptions
from gwasieve.pipeline.source import Source, Span
from gwasieve.pipeline.statistics import Statistics

FEWEST_PARTS = 16
MOST_BLOCKS_IN_PART = 128
CANDIDATES_FOR_TOP = 32  # cells that get the exact test, at first, for each of the --top
# Candidates are kept down to the p-value that this many null cells would reach, or this p-value if it is larger.
# That covers Benjamini-Hochberg at 5% until one cell in 500 is a discovery; beyond, the parts are scanned again.
NULL_CANDIDATES = 60_000
SMALLEST_CUT_OFF = 1e-4


@dataclass(frozen=True)
class Part:
    index: int
    spans: list[Span]

    @property
    def cells(self) -> int:
        return sum(span.cells for span in self.spans)


@dataclass(frozen=True)
class Plan:
    inputs: Cohort | Counts
    source: Source
    options: ScanOptions
    statistics: Statistics
    store: Store
    parts: list[Part]
    lowest_bin: int  # of evidence: cells from here up are stored as candidates

    @property
    def cells(self) -> int:
        return sum(part.cells for part in self.parts)


def make_store(inputs: Cohort | Counts, options: ScanOptions) -> Store:
    """Paths stay out of the key, because nodes may mount the same files under different names."""
    assert options.out is not None
    contents = [{name: value for name, value in each.items() if name != "path"} for each in inputs.fingerprints]
    identity = json.dumps([__version__, contents, options.statistical()], sort_keys=True)
    return Store(Path(os.fspath(options.out)), digest([identity.encode()]))


def make_plan(inputs: Cohort | Counts, options: ScanOptions, store: Store, device: jax.Device, threads: int) -> Plan:
    source: Source = GenotypeSource(inputs, device) if isinstance(inputs, Cohort) else CountsSource(inputs, threads)
    blocks_in_part = min(-(-sum(span.blocks for span in source.spans) // FEWEST_PARTS), MOST_BLOCKS_IN_PART)
    parts, blocks = [Part(0, [])], 0
    for span in source.spans:
        if blocks >= blocks_in_part:
            parts.append(Part(len(parts), []))
            blocks = 0
        parts[-1].spans.append(span)
        blocks += span.blocks

    cells = sum(span.cells for span in source.spans)
    cut_off = max(SMALLEST_CUT_OFF, max(NULL_CANDIDATES, CANDIDATES_FOR_TOP * options.top) / cells)
    lowest_bin = max(1, int(np.argmax(cut_off > P_FLOOR)))
    model: Model = "allelic" if source.table_type is TwoByTwo else options.model  # type: ignore[assignment]
    return Plan(
        inputs,
        source,
        options,
        Statistics(source.table_type, model, options.prior or (1, 1), device),
        store,
        parts,
        lowest_bin,
    )
