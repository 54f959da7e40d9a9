"""What the pipeline needs from an input, be it genotypes or counts.

A cell is known by its number in input order: marker by marker and then diagnosis by diagnosis, or row by row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwasieve.kernels.tables import Table

Columns = dict[str, NDArray[Any]]  # a row a cell: its number `cell`, its `diagnosis`, its counts, and more


@dataclass(frozen=True)
class Span:
    """Markers or rows of one file, which can be read without those before them."""

    file: int
    start: int
    stop: int
    cells: int
    blocks: int


class Cells(NamedTuple):
    """Some cells, as the vectors that the kernels take."""

    table: Table
    diagnosis: Any


class BlockData(Protocol):
    """A block's arrays: a JAX tree of fixed shapes. Its padding is all zeros, and so untested."""

    def every_cell(self) -> Cells:
        """Fields broadcast to the block's shape."""

    def cells_at(self, places: Any) -> Cells:
        """At positions in the flattened block."""


@dataclass(frozen=True)
class Block:
    data: BlockData
    cells: int
    cell_numbers: Callable[[NDArray[np.intp]], NDArray[np.int64]]  # of positions in the flattened block


@dataclass(frozen=True)
class GroupSizes:
    """People for each diagnosis."""

    cases: NDArray[np.int64]
    controls: NDArray[np.int64]
    excluded: NDArray[np.int64]


class Source(Protocol):
    spans: list[Span]
    diagnoses: pa.Array
    table_type: type[Table]
    identity: pa.Schema  # of `describe`
    group_sizes: GroupSizes | None  # None if only the tables can tell
    facts: dict[str, Any]  # for run.json
    skipped_samples: dict[str, int]  # by reason
    skipped_markers: dict[str, int]
    block_bytes: int  # the memory that a thread needs

    def blocks(self, span: Span) -> Iterator[Callable[[], Block]]:
        """Functions that each finish one block, on any thread."""

    def describe(self, cells: NDArray[np.int64]) -> pa.Table:
        """The marker, diagnosis and carried columns of cells whose numbers are in rising order."""
