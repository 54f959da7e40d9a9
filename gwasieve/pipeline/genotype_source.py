"""Blocks of cells from genotypes and diagnoses."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwasieve.io.arrays import empty_table, from_numpy, strings
from gwasieve.io.genotypes import ALL_MISSING, MARKER_SCHEMA, Inheritance
from gwasieve.io.matching import same_samples
from gwasieve.kernels.sample_sets import SetLayout, choose_sets
from gwasieve.kernels.tables import GenotypeCounts, Table
from gwasieve.pipeline.counters import Counter, make_counter
from gwasieve.pipeline.inputs import Cohort
from gwasieve.pipeline.source import Block, Cells, GroupSizes, Span

BLOCK_CELLS = 1 << 19
BLOCK_BYTES = 1 << 23  # of packed genotypes
NARROWEST = 512  # markers: the CPU counter's tile
SEX_LINKED = "on chromosome X or Y, where a test must adjust for sex and this version cannot"


def _is_sex_linked(inheritance: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return (inheritance == Inheritance.X) | (inheritance == Inheritance.Y)


class SetCounts(NamedTuple):
    counts: Any  # (sets, 3, markers)
    layout: SetLayout

    def every_cell(self) -> Cells:
        return Cells(self.layout.every_table(self.counts), jnp.arange(len(self.layout.group_set))[:, None])

    def cells_at(self, places: Any) -> Cells:
        diagnosis, marker = jnp.divmod(places, self.counts.shape[-1])
        return Cells(self.layout.tables_at(self.counts, diagnosis, marker), diagnosis)


class GenotypeSource:
    table_type: type[Table] = GenotypeCounts
    identity = pa.schema([("marker_index", pa.int64()), *MARKER_SCHEMA, ("diagnosis", pa.string())])

    def __init__(self, cohort: Cohort, device: jax.Device) -> None:
        self._files, diagnoses = cohort.files, cohort.diagnoses
        self._firsts = np.cumsum([0, *(file.markers for file in self._files)])
        self.diagnoses = strings(diagnoses.names)
        samples = len(self._files[0].samples)
        cases, controls = (
            np.bitwise_count(rows).sum(1, dtype=np.int64) for rows in (diagnoses.cases, diagnoses.controls)
        )
        self.group_sizes: GroupSizes | None = GroupSizes(cases, controls, samples - cases - controls)
        self.facts = {
            "samples": samples,
            "samples_matched": diagnoses.matched,
            "markers": int(self._firsts[-1]),
            "adjustment": {},
            "notes": dict(diagnoses.notes),
        }
        self.skipped_samples: dict[str, int] = {}
        sex_linked = sum(int(_is_sex_linked(file.inheritance).sum()) for file in self._files)
        self.skipped_markers = {SEX_LINKED: sex_linked} if sex_linked else {}

        members, layout = choose_sets(diagnoses.cases, diagnoses.controls)
        self._layout = jax.device_put(layout, device)
        self._counters = self._make_counters(members, device)
        self._row_bytes = -(-samples // 4)
        widest = min(
            BLOCK_CELLS // len(cases), BLOCK_BYTES // self._row_bytes, 2 * max(file.markers for file in self._files) - 1
        )
        self._width = max(NARROWEST, 1 << max(widest, 1).bit_length() - 1)
        self.block_bytes = self._width * (self._row_bytes + 12 * len(members) + 64 * len(cases))
        self._local = threading.local()
        self.spans = [
            Span(index, start, stop, cells=(stop - start) * len(cases), blocks=1)
            for index, file in enumerate(self._files)
            for start in range(0, file.markers, self._width)
            for stop in [min(start + self._width, file.markers)]
        ]

    def _make_counters(self, members: NDArray[np.uint8], device: jax.Device) -> list[Counter]:
        """A counter for each file. Files that list their samples alike share one."""
        first = self._files[0].samples
        shared = make_counter(members, len(first), device)

        def reordered(order: NDArray[np.int32]) -> Counter:
            rows = [np.packbits(np.unpackbits(row, bitorder="little")[order], bitorder="little") for row in members]
            return make_counter(np.array(rows), len(first), device)

        orders = (same_samples(first, file.samples) for file in self._files)
        return [shared if order is None else reordered(order) for order in orders]

    def blocks(self, span: Span) -> Iterator[Callable[[], Block]]:
        yield partial(self._count, span)

    def _count(self, span: Span) -> Block:
        if not hasattr(self._local, "packed"):
            self._local.packed = np.empty((self._width, self._row_bytes), np.uint8)
        file, packed = self._files[span.file], self._local.packed[: span.stop - span.start]
        file.read(span.start, packed)
        packed[_is_sex_linked(file.inheritance[span.start : span.stop])] = ALL_MISSING
        counts = self._counters[span.file](packed, self._width)

        def cell_numbers(places: NDArray[np.intp]) -> NDArray[np.int64]:
            diagnosis, marker = np.divmod(places, self._width)
            return (self._firsts[span.file] + span.start + marker) * len(self.diagnoses) + diagnosis

        return Block(SetCounts(counts, self._layout), span.cells, cell_numbers)

    def describe(self, cells: NDArray[np.int64]) -> pa.Table:
        if not len(cells):
            return empty_table(self.identity)
        marker, diagnosis = np.divmod(cells, len(self.diagnoses))
        bounds = np.searchsorted(marker, self._firsts)
        markers = pa.concat_tables(
            self._files[file].describe(marker[bounds[file] : bounds[file + 1]] - self._firsts[file])
            for file in np.flatnonzero(np.diff(bounds))
        )
        columns = [from_numpy(marker), *markers.columns, self.diagnoses.take(from_numpy(diagnosis))]
        return pa.Table.from_arrays(columns, schema=self.identity)
