"""Genotypes held in a NumPy or JAX array."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwasieve.errors import InputError
from gwasieve.io.arrays import from_numpy
from gwasieve.io.cohort import Samples
from gwasieve.io.fingerprints import digest
from gwasieve.io.genotypes import MARKER_SCHEMA

ORIGIN = "the array of genotypes"
_ENTRIES_AT_ONCE = 1 << 20


class GenotypeArray:
    """A row a sample, a column a marker, each entry 0, 1 or 2 effect alleles. Negative, NaN or masked is missing."""

    has_ids = False
    status = None

    def __init__(self, array: Any) -> None:
        self._array = np.asanyarray(array)
        if self._array.ndim != 2 or self._array.dtype.kind not in "biuf" or not self._array.size:
            raise InputError(
                f"{ORIGIN} has shape {self._array.shape} and type {self._array.dtype}. "
                "Give numbers, with a row for each sample and a column for each marker."
            )
        samples, self.markers = self._array.shape
        self.samples = Samples(ORIGIN, from_numpy(np.arange(samples)).cast(pa.string()))
        self.inheritance = np.zeros(self.markers, np.uint8)
        self._packed = self._pack()
        self.fingerprints: list[dict[str, object]] = [
            {"shape": [samples, self.markers], "digest": digest([self._packed])}
        ]

    def _pack(self) -> NDArray[np.uint8]:
        samples, markers = self._array.shape
        packed = np.empty((markers, -(-samples // 4)), np.uint8)
        step = 1024
        width = _ENTRIES_AT_ONCE // step
        for row in range(0, samples, step):
            for column in range(0, markers, width):
                codes = _codes(self._array[row : row + step, column : column + width], row, column)
                codes = np.pad(codes, ((0, -len(codes) % 4), (0, 0)))
                quads = codes[0::4] + codes[1::4] * 4 + codes[2::4] * 16 + codes[3::4] * 64
                packed[column : column + width, row // 4 : (row + step) // 4] = quads.T
        return packed

    def read(self, start: int, out: NDArray[np.uint8]) -> None:
        out[:] = self._packed[start : start + len(out)]

    def describe(self, markers: NDArray[np.int64]) -> pa.Table:
        unknown = [pa.nulls(len(markers), kind) for kind in MARKER_SCHEMA.types[1:]]
        return pa.Table.from_arrays([from_numpy(markers).cast(pa.string()), *unknown], schema=MARKER_SCHEMA)


def _codes(copies: NDArray[Any], first_row: int, first_column: int) -> NDArray[np.uint8]:
    if np.ma.isMaskedArray(copies):
        copies = np.ma.filled(copies.astype(np.float64), np.nan)
    none, one, two, missing = copies == 0, copies == 1, copies == 2, ~(copies >= 0)
    known = none | one | two | missing
    if not known.all():
        row, column = np.argwhere(~known)[0]
        raise InputError(
            f"{ORIGIN}, row {first_row + row}, column {first_column + column}: {copies[row, column]} is not a "
            "genotype. Use 0, 1 or 2 copies, and NaN or -1 if it is missing; round dosages first."
        )
    return (none | one).view(np.uint8) * np.uint8(2) + (none | missing).view(np.uint8)
