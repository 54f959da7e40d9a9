"""Blocks of cells from tables of counts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gwasieve.errors import InputError
from gwasieve.io.arrays import as_text, empty_table, from_numpy, strings, to_mask
from gwasieve.io.cell_index import CellIndex, NameRun
from gwasieve.io.counts import GENOTYPE_COLUMNS, MARKER_COLUMNS, NAME_COLUMNS, TABLE_COLUMNS, CountsTable
from gwasieve.io.genotypes import MARKER_SCHEMA
from gwasieve.kernels.tables import GenotypeCounts, Table, TwoByTwo
from gwasieve.pipeline.inputs import Counts, check_diagnosis_count
from gwasieve.pipeline.resources import ordered_map
from gwasieve.pipeline.source import Block, Cells, GroupSizes, Span

BLOCK_ROWS = 1 << 18
_JOINER = "\x1f"  # between a marker's name and its place, where names repeat


class RowCounts(NamedTuple):
    cells: Cells

    def every_cell(self) -> Cells:
        return self.cells

    def cells_at(self, places: Any) -> Cells:
        return jax.tree.map(lambda column: column[places], self.cells)


class CountsSource:
    group_sizes: GroupSizes | None = None

    def __init__(self, counts: Counts, threads: int) -> None:
        self._tables = counts.tables
        self._firsts = np.cumsum([0, *(table.rows for table in self._tables)])
        self.table_type: type[Table] = TwoByTwo if self._tables[0].count_columns == TABLE_COLUMNS else GenotypeCounts
        self.spans = [span for index, table in enumerate(self._tables) for span in _spans(index, table)]
        self.block_bytes = 256 * BLOCK_ROWS
        self._carried = _carried_schema(self._tables)
        standard = [field for field in MARKER_SCHEMA if field.name not in self._carried.names]
        self.identity = pa.schema([("marker_index", pa.int64()), *standard, ("diagnosis", pa.string()), *self._carried])
        self._index = self._index_cells(threads)
        self.diagnoses = self._index.diagnoses.names.cast(pa.string())
        check_diagnosis_count(len(self.diagnoses))
        self.facts: dict[str, Any] = {"markers": len(self._index.markers.names), "adjustment": {}}
        self.skipped_samples: dict[str, int] = {}
        self.skipped_markers: dict[str, int] = {}

    def _index_cells(self, threads: int) -> CellIndex:
        """Markers are told apart by name or, if that repeats a cell (as "." does), by their place and alleles too."""
        place = [name for name in MARKER_SCHEMA.names[1:] if all(name in table.schema.names for table in self._tables)]
        for extra in ([], place) if place else ([],):
            batches = (
                (span.file, *batch) for span in self.spans for batch in self._read(span, [*NAME_COLUMNS, *extra])
            )
            index = CellIndex(ordered_map(lambda batch: self._name_runs(*batch), batches, threads))
            if not (repeated := index.repeated_rows()):
                return index
        files = np.searchsorted(self._firsts, repeated, "right") - 1
        first, second = (
            f"{self._tables[i].origin}, row {row - self._firsts[i] + 1}" for i, row in zip(files, repeated, strict=True)
        )
        marker, diagnosis = (
            each.named(each.at(np.array(repeated)))[0].as_py() for each in (index.markers, index.diagnoses)
        )
        raise InputError(
            f'{second}: marker "{marker.split(_JOINER)[0]}" and diagnosis "{diagnosis}" already have counts, in '
            f"{first}. Give each cell once; tell markers of one name apart with chromosome, position and allele "
            "columns."
        )

    def _name_runs(self, file: int, row: int, batch: pa.Table) -> tuple[NameRun, NameRun]:
        marker, diagnosis, *place = (column.combine_chunks() for column in batch.columns)
        for name, column in zip(NAME_COLUMNS, (marker, diagnosis), strict=True):
            if column.null_count or column.type.num_fields:
                at = row + int(to_mask(column.is_null()).argmax())
                raise InputError(
                    f"{self._tables[file].place(at, name)}: there is no name. Give every row its {name}, as text."
                )
        if place:
            marker = pc.binary_join_element_wise(*map(as_text, (marker, *place)), strings([_JOINER])[0])
        return NameRun.of(marker), NameRun.of(diagnosis)

    def _read(self, span: Span, columns: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        """Batches, each with its first row in the file."""
        row = span.start
        for batch in self._tables[span.file].read(span.start, span.stop, columns, BLOCK_ROWS):
            yield row, batch
            row += len(batch)

    def blocks(self, span: Span) -> Iterator[Callable[[], Block]]:
        for row, batch in self._read(span, self._tables[span.file].count_columns):
            yield partial(self._block, span.file, row, batch)

    def _block(self, file: int, row: int, batch: pa.Table) -> Block:
        first = int(self._firsts[file]) + row
        table = self.table_type(*self._tables[file].checked_counts(batch, row))
        cells = Cells(table, self._index.diagnoses.between(first, first + len(batch)))
        if len(batch) < BLOCK_ROWS:
            cells = jax.tree.map(lambda column: np.pad(column, (0, BLOCK_ROWS - len(batch))), cells)
        return Block(RowCounts(cells), len(batch), lambda places: first + places)

    def describe(self, cells: NDArray[np.int64]) -> pa.Table:
        if not len(cells):
            return empty_table(self.identity)
        marker = self._index.markers.at(cells)
        columns = {
            "marker_index": from_numpy(marker.astype(np.int64)),
            "marker": pc.replace_substring_regex(self._index.markers.named(marker), f"(?s){_JOINER}.*", ""),
            "diagnosis": self._index.diagnoses.named(self._index.diagnoses.at(cells)),
        }
        if self._carried:
            carried = pa.concat_tables(self._carried_rows(cells))
            columns |= zip(carried.column_names, carried.columns, strict=True)
        return _conform(columns, self.identity, len(cells))

    def _carried_rows(self, cells: NDArray[np.int64]) -> Iterator[pa.Table]:
        starts = [self._firsts[span.file] + span.start for span in self.spans]
        bounds = np.searchsorted(cells, [*starts, self._firsts[-1]])
        for index in np.flatnonzero(np.diff(bounds)):
            span = self.spans[index]
            rows = cells[bounds[index] : bounds[index + 1]] - self._firsts[span.file]
            present = [name for name in self._carried.names if name in self._tables[span.file].schema.names]
            for row, batch in self._read(span, present or NAME_COLUMNS):
                first, stop = np.searchsorted(rows, [row, row + len(batch)])
                chosen = batch.take(from_numpy(rows[first:stop] - row))
                yield _conform({name: chosen[name] for name in present}, self._carried, stop - first)
                if stop == len(rows):
                    break


def _spans(file: int, table: CountsTable) -> Iterator[Span]:
    start = 0
    for stop in table.group_starts.tolist():
        if stop - start >= BLOCK_ROWS or start < stop == table.rows:
            yield Span(file, start, stop, cells=stop - start, blocks=-(-(stop - start) // BLOCK_ROWS))
            start = stop


def _carried_schema(tables: list[CountsTable]) -> pa.Schema:
    """The columns that pass through to the results. One whose type differs between files becomes text."""
    used = {*NAME_COLUMNS, *tables[0].count_columns}
    if tables[0].count_columns == GENOTYPE_COLUMNS:
        used |= {*TABLE_COLUMNS, MARKER_COLUMNS[-1]}  # these are worked out afresh
    fields: dict[str, list[pa.Schema]] = {}
    for table in tables:
        for field in table.schema:
            if field.name not in used and not field.name.startswith("__index_level_"):
                fields.setdefault(field.name, []).append(pa.schema([field]))

    def common_type(name: str) -> pa.DataType:
        if name in MARKER_SCHEMA.names and name != "position":
            return pa.string()
        try:
            return pa.unify_schemas(fields[name], promote_options="permissive").types[0]
        except pa.ArrowException:
            return pa.string()

    return pa.schema([(name, common_type(name)) for name in fields])


def _conform(columns: dict[str, Any], schema: pa.Schema, rows: int) -> pa.Table:
    arrays = [
        columns[field.name].cast(field.type) if field.name in columns else pa.nulls(rows, field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(arrays, schema=schema)
