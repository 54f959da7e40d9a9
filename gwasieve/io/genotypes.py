"""What every source of genotypes provides."""

from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwasieve.io.cohort import Samples

ALL_MISSING = 0b01010101  # four packed genotypes

MARKER_SCHEMA = pa.schema(
    [
        ("marker", pa.string()),
        ("chromosome", pa.string()),
        ("position", pa.int64()),
        ("effect_allele", pa.string()),
        ("other_allele", pa.string()),
    ]
)


class Genotypes(Protocol):
    samples: Samples
    markers: int
    sex_linked: NDArray[np.bool_]  # for each marker: on Y, or on X outside the pseudoautosomal regions
    fingerprints: list[dict[str, object]]

    def read(self, start: int, out: NDArray[np.uint8]) -> None:
        """Fill `out`, a row a marker from `start`, with genotypes packed as in a .bed file. Safe on any thread."""

    def describe(self, markers: NDArray[np.int64]) -> pa.Table:
        """The columns of MARKER_SCHEMA for these markers, which are in rising order and may repeat."""
