"""The output folder. A scan works in `parts/<key>/`, and touches earlier results only once its own are complete."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gwasieve.errors import InputError

FORMAT_VERSION = 1
RUN, RESULTS, DIAGNOSES, CELLS, PARTS = "run.json", "results.parquet", "diagnoses.parquet", "cells", "parts"
LOCI, SCORES, REPORT = "loci.parquet", "scores.parquet", "report.html"
TABLES = (RESULTS, LOCI, DIAGNOSES, SCORES)
PCS = "pcs"  # under PARTS, beside the scans' own folders, and outliving them
_KEY = re.compile(r"[0-9a-f]{32}")
_CELL_FILES = "part-[0-9]*-[0-9]*.parquet"


def read_run(folder: Path) -> dict[str, Any] | None:
    """The record of the finished scan in a folder, if there is one."""
    try:
        run = json.loads((folder / RUN).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(run, dict) or not isinstance(run.get("format_version"), int):
        return None
    if run["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder / RUN} has format version {run['format_version']}, and this gwasieve reads up to "
            f"{FORMAT_VERSION}. Upgrade gwasieve."
        )
    return run


class Store:
    """The files of one scan, which is known by a digest of its inputs and options."""

    def __init__(self, folder: Path, key: str) -> None:
        self.folder, self.key = folder, key
        self.parts = folder / PARTS / key
        self.cells = self.parts / CELLS

    def part_file(self, part: int, kind: str) -> Path:
        return self.parts / f"{part:05}.{kind}.arrow"

    def cell_file(self, part: int, piece: int) -> Path:
        return self.cells / f"part-{part:05}-{piece:04}.parquet"

    def is_finished(self) -> bool:
        run = read_run(self.folder)
        return (
            run is not None
            and run.get("key") == self.key
            and all((self.folder / name).exists() for name in (*TABLES, *run["files"]))
        )

    def _other_scans(self) -> list[Path]:
        return [path for path in (self.folder / PARTS).glob("*") if _KEY.fullmatch(path.name) and path != self.parts]

    def claim(self, *, overwrite: bool) -> None:
        run = read_run(self.folder)
        published = any((self.folder / name).exists() for name in (RUN, REPORT, *TABLES))
        is_foreign = run.get("key") != self.key if run else published and not self.parts.exists()
        if not overwrite and (is_foreign or (run is None and self._other_scans())):
            raise InputError(
                f"{self.folder} holds a different scan: its inputs or options were not these. "
                "Choose another --out, or add --overwrite to replace it."
            )
        try:
            self.parts.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.folder} cannot be used as a folder ({error.strerror}). Choose another --out."
            ) from error

    def discard_parts(self) -> None:
        shutil.rmtree(self.parts, ignore_errors=True)
        with suppress(OSError):
            self.parts.parent.rmdir()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder of this process's own, for what follows the parts."""
        folder = self.parts / f"scratch-{uuid.uuid4().hex}"
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, scratch: Path, run: dict[str, Any]) -> None:
        """Move the finished files into place. The record goes first and returns last, so no mixture looks finished."""
        record = {"format_version": FORMAT_VERSION, **run, "key": self.key}
        (scratch / RUN).write_text(json.dumps(record, indent=2, allow_nan=False) + "\n")
        (self.folder / RUN).unlink(missing_ok=True)
        cells = self.folder / CELLS
        for file in cells.glob(_CELL_FILES):
            file.unlink()
        with suppress(OSError):
            cells.rmdir()
        for file in self.cells.glob(_CELL_FILES):
            cells.mkdir(exist_ok=True)
            file.replace(cells / file.name)
        for name in (*TABLES, REPORT, RUN):
            if name != REPORT or (scratch / name).exists():
                (scratch / name).replace(self.folder / name)
        for leftover in (*self._other_scans(), *self.parts.glob("scratch-*"), self.cells):
            shutil.rmtree(leftover, ignore_errors=True)
