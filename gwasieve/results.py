"""`gwasieve.open`: read a finished scan."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from gwasieve.errors import InputError
from gwasieve.io.arrays import empty_table
from gwasieve.io.store import CELLS, DIAGNOSES, PARTS, RESULTS, RUN, read_run
from gwasieve.io.table import listing

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """A finished scan. Tables are read from its folder when they are asked for."""

    def __init__(self, path: Path, run: dict[str, Any]) -> None:
        self.path = path
        self.run = run  # the contents of run.json

    @property
    def cells_tested(self) -> int:
        return self.run["cells_tested"]

    @property
    def discoveries(self) -> int:
        return self.run["discoveries"]

    def to_arrow(self, rows: int | None = None) -> pa.Table:
        """The ranked cells, or the first `rows` of them."""
        with pq.ParquetFile(self.path / RESULTS) as file:
            if rows is None:
                return file.read()
            first = next(file.iter_batches(rows), None) if rows else None
            return empty_table(file.schema_arrow) if first is None else pa.Table.from_batches([first])

    def to_pandas(self, rows: int | None = None) -> "pd.DataFrame":
        """The ranked cells, or the first `rows` of them."""
        return self.to_arrow(rows).to_pandas()

    def diagnoses(self) -> pa.Table:
        """A row for each diagnosis."""
        with pq.ParquetFile(self.path / DIAGNOSES) as file:
            return file.read()

    def cells(self, diagnosis: str | None = None) -> pa.Table:
        """Every tested cell of one diagnosis, or of all, from a scan made with `all=True`."""
        if CELLS not in self.run["files"]:
            raise InputError(f"{self.path} holds only the selected cells. Scan with --all to keep every one.")
        if diagnosis is not None and diagnosis not in (names := self.diagnoses()["diagnosis"].to_pylist()):
            raise InputError(f'{self.path} has no diagnosis "{diagnosis}". It has {listing(names)}.')
        filters = None if diagnosis is None else [("diagnosis", "=", diagnosis)]
        return pq.read_table(self.path / CELLS, filters=filters, partitioning=None)

    def __repr__(self) -> str:
        return (
            f"<gwasieve results in {self.path}: {self.cells_tested:,} cells tested, {self.discoveries:,} discoveries>"
        )


def open(path: str | os.PathLike[str]) -> Results:
    """The results in a folder that `scan` has finished."""
    folder = Path(path)
    run = read_run(folder)
    if run is None and (folder / PARTS).is_dir():
        raise InputError(
            f"{folder} holds an unfinished scan: it has no {RUN}. Run the same scan again, without --part."
        )
    if run is None:
        raise InputError(f"{folder} holds no scan: it has no readable {RUN}. Give the folder that was --out.")
    if missing := [name for name in run["files"] if not (folder / name).exists()]:
        raise InputError(f"{folder} has lost {listing(missing)}. Run the same scan again.")
    return Results(folder, run)
