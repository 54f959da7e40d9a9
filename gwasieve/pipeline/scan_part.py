"""Scan one part, and commit its candidates and then its summary."""

from collections.abc import Callable, Iterator

import pyarrow as pa

from gwasieve.io.arrays import record_batch
from gwasieve.io.files import read_arrow, write_arrow
from gwasieve.pipeline.all_cells import CellWriter
from gwasieve.pipeline.plan import Part, Plan
from gwasieve.pipeline.resources import ordered_map
from gwasieve.pipeline.screening import Screener
from gwasieve.pipeline.source import Block, Columns
from gwasieve.pipeline.summary import Summary

CANDIDATES, SUMMARY = "candidates", "summary"
_ROWS_IN_BATCH = 1 << 17


def is_scanned(plan: Plan, part: Part, lowest_bin: int) -> bool:
    """Whether the part's files are all there and whole, and hold every candidate that is wanted."""
    try:
        summary = Summary.read(plan.store.part_file(part.index, SUMMARY))
        list(read_arrow(plan.store.part_file(part.index, CANDIDATES), ["bin"]))
    except (OSError, pa.ArrowInvalid):
        return False
    has_cells = all(plan.store.cell_file(part.index, piece).exists() for piece in range(summary.cell_files))
    return summary.lowest_bin <= lowest_bin and has_cells


def scan_part(plan: Plan, part: Part, lowest_bin: int, threads: int, advance: Callable[[int], None]) -> None:
    screener, cell_writer = Screener(plan, part.spans[0].analysis, lowest_bin), CellWriter(plan, part, threads, advance)

    def screen(finish_block: Callable[[], Block]) -> tuple[int, Columns]:
        block = finish_block()
        return block.cells, screener(block)

    def candidates() -> Iterator[pa.RecordBatch]:
        waiting: list[pa.RecordBatch] = []
        blocks = (block for span in part.spans for block in plan.source.blocks(span))
        for cells, columns in ordered_map(screen, blocks, threads):
            stored = columns.pop("stored")
            if plan.options.all:
                cell_writer.add(columns, cells)
                columns = {name: column[stored] for name, column in columns.items()}
            else:
                advance(cells)
            if sum(map(len, waiting)) >= _ROWS_IN_BATCH:
                yield pa.concat_batches(waiting)
                waiting = []
            waiting.append(record_batch(columns))
        yield pa.concat_batches(waiting)

    write_arrow(plan.store.part_file(part.index, CANDIDATES), candidates())
    screener.summary(cell_writer.close()).write(plan.store.part_file(part.index, SUMMARY))
