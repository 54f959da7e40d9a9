"""`gwasieve.open`: read a finished scan."""

import os
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from gwasieve.errors import InputError
from gwasieve.io.files import read_parquet
from gwasieve.io.remote import remote
from gwasieve.io.store import CELLS, DIAGNOSES, LOCI, PARTS, REPORT, RESULTS, RUN, TABLES, missing_parts, read_run
from gwasieve.io.table import listing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Results:
    """A finished scan. Tables are read from its folder when they are asked for."""

    def __init__(self, path: Path, run: dict[str, Any], location: str | None = None) -> None:
        self.path = path
        self.location = location or str(path)  # if this is a URL, `path` is a temporary copy
        self.run = run  # the contents of run.json

    @property
    def cells_tested(self) -> int:
        return self.run["cells_tested"]

    @property
    def discoveries(self) -> int:
        return self.run["discoveries"]

    def to_arrow(self, rows: int | None = None) -> pa.Table:
        """The ranked cells, or the first `rows` of them."""
        return read_parquet(self.path / RESULTS, rows=rows)

    def to_pandas(self, rows: int | None = None) -> "pd.DataFrame":
        """The ranked cells, or the first `rows` of them."""
        return self.to_arrow(rows).to_pandas()

    def loci(self, rows: int | None = None) -> pa.Table:
        """A row for each locus in the order of their leads' ranks, or the first `rows` of them."""
        return read_parquet(self.path / LOCI, rows=rows)

    def diagnoses(self) -> pa.Table:
        """A row for each diagnosis."""
        return read_parquet(self.path / DIAGNOSES)

    def diagnosis_index(self, diagnosis: str) -> int:
        """Its row in `diagnoses()`."""
        if diagnosis not in (names := self.diagnoses()["diagnosis"].to_pylist()):
            raise InputError(f'{self.path} has no diagnosis "{diagnosis}". It has {listing(names)}.')
        return names.index(diagnosis)

    def cells(self, diagnosis: str | None = None) -> pa.Table:
        """Every tested cell of one diagnosis, or of all, from a scan made with `all=True`."""
        if CELLS not in self.run["files"]:
            raise InputError(f"{self.path} holds only the selected cells. Scan with --all to keep every one.")
        if diagnosis is not None:
            self.diagnosis_index(diagnosis)
        filters = None if diagnosis is None else [("diagnosis", "=", diagnosis)]
        return pq.read_table(self.path / CELLS, filters=filters, partitioning=None)

    def plot(
        self, kind: str = "manhattan", *, diagnosis: str | None = None, marker: str | int | None = None
    ) -> "Figure":
        """A Matplotlib figure.

        Args:
            kind: "manhattan", "qq" or "forest", for all diagnoses or one; "grid", of lead markers against diagnoses;
                or "marker", for one marker across the diagnoses.
            marker: its name, or its `marker_index`.
        """
        from gwasieve.report.figures import plot

        return plot(self, kind, diagnosis, marker)

    def report(self) -> Path:
        """Write report.html again, and return its path."""
        from gwasieve.report.page import write_report

        write_report(self)
        return self.path / REPORT

    def export(
        self,
        out: str | os.PathLike[str],
        *,
        table: str | None = None,
        diagnosis: str | None = None,
        genome_assembly: str | None = None,
        overwrite: bool = False,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> list[Path]:
        """Write a table as text, and return the paths written.

        Args:
            out: ends in .tsv or .csv (.txt for leads), and then perhaps .gz.
            table: "results", "loci", "diagnoses", "leads" (names alone) or "ssf" (every cell of `diagnosis`, as
                GWAS-SSF). By default "ssf" if `diagnosis` is given, and otherwise "results".
            diagnosis: only this one's rows.
            genome_assembly: such as "GRCh38", for the metadata of GWAS-SSF.
            progress: as for `scan`, in case the diagnosis must be scanned again.
        """
        from gwasieve.export import export

        return export(self, Path(out), table, diagnosis, genome_assembly, overwrite, progress)

    def _repr_html_(self) -> str:
        from gwasieve.report.page import notebook_view

        return notebook_view(self)

    def __repr__(self) -> str:
        return (
            f"<gwasieve results in {self.location}: {self.cells_tested:,} cells tested, "
            f"{self.discoveries:,} discoveries, {self.run['loci']:,} loci>"
        )


def open(path: str | os.PathLike[str]) -> Results:
    """The results in a folder that `scan` has finished."""
    if not (url := remote(path)):
        return _open(Path(path), str(path))
    from gwasieve.io.mirror import download_scan

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gwasieve-")))
        download_scan(url, folder)
        results = _open(folder, str(url))
        weakref.finalize(results, stack.pop_all().close)
    return results


def _open(folder: Path, name: str) -> Results:
    run = read_run(folder)
    if run is None and (folder / PARTS).is_dir():
        raise InputError(
            f"{name} holds an unfinished scan: {_what_is_missing(folder)}. Run the same scan again, without --part."
        )
    if run is None:
        raise InputError(f"{name} holds no scan: it has no readable {RUN}. Give the folder that was --out.")
    if missing := [file for file in dict.fromkeys((*TABLES, *run["files"])) if not (folder / file).exists()]:
        raise InputError(f"{name} has lost {listing(missing)}. Run the same scan again.")
    return Results(folder, run, name)


def _what_is_missing(folder: Path) -> str:
    if not (found := missing_parts(folder)):
        return f"it has no {RUN}"
    missing, parts = found
    if not missing:
        return f"all {parts:,} parts are scanned, but not yet merged"
    return f"it lacks {len(missing):,} of its {parts:,} parts ({listing([str(index + 1) for index in missing])})"
