"""PLINK 1 binary filesets: .bed, .bim and .fam."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gwasieve.errors import InputError
from gwasieve.io.arrays import from_numpy, positions_in, split_text, strings, to_mask, to_numpy
from gwasieve.io.cohort import Samples
from gwasieve.io.fingerprints import file_fingerprint
from gwasieve.io.genotypes import MARKER_SCHEMA, inheritance_of
from gwasieve.io.table import refusing_damage

SUFFIXES = (".bed", ".bim", ".fam")
_MAGIC = b"\x6c\x1b\x01"
_SLAB_BYTES = 1 << 18
_WHOLE_NUMBER = r"^[-+]?\d{1,15}(\.0*)?$|^\d(\.\d+)?[eE]\+?(0?\d|1[0-4])$"  # R writes 100000 as 1e+05


@dataclass(frozen=True)
class _Slab:
    """Some whole lines of a .bim or .fam, split at white space."""

    path: Path
    offset: int
    lines: NDArray[np.int64]  # numbers of those that are not blank
    fields: pa.ListArray

    def column(self, index: int) -> pa.StringArray:
        return self.fields.values.take(from_numpy(to_numpy(self.fields.offsets, np.int32)[:-1] + index))

    def require_columns(self, most: float, layout: str) -> None:
        widths = np.diff(to_numpy(self.fields.offsets, np.int32))
        for row in np.flatnonzero((widths < 6) | (widths > most))[:1]:
            raise InputError(f"{self.path}, line {self.lines[row]}: found {widths[row]} columns. Give six: {layout}.")


def _slabs(path: Path, offset: int = 0) -> Iterator[_Slab]:
    line = 1
    with refusing_damage(str(path)), path.open("rb") as file:
        file.seek(offset)
        while text := file.read(_SLAB_BYTES) + file.readline():
            text = text.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n") + b"\n"
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
            rows = split_text(text, np.append(0, ends).astype(np.int32))
            rows.validate(full=True)
            rows = pc.ascii_trim_whitespace(rows)
            filled = np.flatnonzero(to_numpy(pc.binary_length(rows), np.int32))
            if len(filled):
                yield _Slab(path, offset, line + filled, pc.ascii_split_whitespace(rows.take(from_numpy(filled))))
            line, offset = line + len(rows), file.tell()


def _marker_table(slab: _Slab) -> pa.Table:
    slab.require_columns(6, "chromosome, marker, genetic distance, position and two alleles")
    text = slab.column(3)
    try:
        positions = text.cast(pa.int64())
    except pa.ArrowInvalid:
        for row in np.flatnonzero(~to_mask(pc.match_substring_regex(text, _WHOLE_NUMBER)))[:1]:
            raise InputError(
                f'{slab.path}, line {slab.lines[row]}, column 4: "{text[row]}" is not a position. Use a whole number, '
                "or 0 if it is unknown. A .bim has no header."
            ) from None
        positions = pc.round(text.cast(pa.float64())).cast(pa.int64())
    columns = [slab.column(1), slab.column(0), positions, slab.column(4), slab.column(5)]
    return pa.Table.from_arrays(columns, schema=MARKER_SCHEMA)


class BedFile:
    """A fileset, checked whole when opened. Of the .bim it keeps an index, so memory does not grow with the markers."""

    has_ids = True

    def __init__(self, path: Path) -> None:
        self._bed, self._bim, self._fam = paths = [path.with_suffix(suffix) for suffix in SUFFIXES]
        for member in paths:
            if not member.is_file():
                raise InputError(f"{member}: there is no such file. A .bed, .bim and .fam must lie side by side.")
        self.samples, self.status = self._read_fam()
        self._offsets, inheritance = [], []
        for slab in _slabs(self._bim):
            self._offsets.append(slab.offset)
            inheritance.append(inheritance_of(_marker_table(slab)["chromosome"].chunk(0)))
        if not inheritance:
            raise InputError(f"{self._bim} lists no markers. Export the fileset again.")
        self._firsts = np.cumsum([0, *map(len, inheritance)])
        self.inheritance = np.concatenate(inheritance)
        self.markers = len(self.inheritance)
        with refusing_damage(str(self._bed)):
            self._check_bed()
            self.fingerprints = list(map(file_fingerprint, paths))

    def _read_fam(self) -> tuple[Samples, pa.StringArray]:
        columns = [[strings([])] for _ in range(4)]
        for slab in _slabs(self._fam):
            slab.require_columns(np.inf, "family, individual, father, mother, sex and status")
            for pieces, index in zip(columns, (0, 1, 4, 5), strict=True):
                pieces.append(slab.column(index))
        family, individual, sex, status = map(pa.concat_arrays, columns)
        if not len(status):
            raise InputError(f"{self._fam} lists no samples. Export the fileset again.")
        codes = (positions_in(sex, strings(["1", "2"])) + 1).astype(np.uint8)
        return Samples(str(self._fam), individual, family, codes), status

    def _check_bed(self) -> None:
        with self._bed.open("rb") as file:
            magic = file.read(len(_MAGIC))
        if magic == _MAGIC[:2] + b"\0":
            raise InputError(f"{self._bed} is stored sample by sample. Rewrite it with `plink --make-bed`.")
        if magic != _MAGIC:
            raise InputError(
                f"{self._bed} starts with the bytes [{magic.hex(' ')}], not [{_MAGIC.hex(' ')}], so it is not a PLINK "
                "genotype file. Write one with `plink --make-bed`."
            )
        size, expected = self._bed.stat().st_size, len(_MAGIC) + self.markers * -(-len(self.samples) // 4)
        if size != expected:
            raise InputError(
                f"{self._bed} has {size:,} bytes, but the {self.markers:,} markers of {self._bim.name} and the "
                f"{len(self.samples):,} samples of {self._fam.name} need {expected:,}. The file is truncated, or the "
                "three do not belong together. Copy or export them again."
            )

    def read(self, start: int, out: NDArray[np.uint8]) -> None:
        with self._bed.open("rb") as file:
            file.seek(len(_MAGIC) + start * out.shape[1])
            if file.readinto(out.data) != out.size:
                raise InputError(f"{self._bed} shrank while it was being read. Run again once it is complete.")

    def describe(self, markers: NDArray[np.int64]) -> pa.Table:
        bounds = np.searchsorted(markers, self._firsts)
        tables = [
            _marker_table(next(_slabs(self._bim, self._offsets[slab]))).take(
                from_numpy(markers[bounds[slab] : bounds[slab + 1]] - self._firsts[slab])
            )
            for slab in np.flatnonzero(np.diff(bounds))
        ]
        return pa.concat_tables(tables)
