"""Multiple-testing procedures, on more p-values than fit in memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gwasieve.kernels.screen import BINS, P_FLOOR

_AT_ONCE = 1 << 20


def _harmonic(count: int) -> float:
    if count <= 100_000:
        return float(np.sum(1 / np.arange(1, count + 1)))
    return math.log(count) + np.euler_gamma + 1 / (2 * count) - 1 / (12 * count**2)


@dataclass(frozen=True)
class Discoveries:
    count: int
    threshold: float  # discoveries have p at most this, and their intervals have level one minus this
    folder: Path

    def q_values(self, p: NDArray[np.float64]) -> NDArray[np.float64]:
        """NaN for those that are not discoveries."""
        if not self.count:
            return np.full(len(p), np.nan)
        ranked, q = (
            np.asarray(np.memmap(self.folder / name, np.float64, "r", shape=self.count)) for name in ("p", "q")
        )
        return np.where(p <= ranked[-1], q.take(np.searchsorted(ranked, p), mode="clip"), np.nan)


@dataclass(frozen=True)
class Procedure:
    """Benjamini-Hochberg, Benjamini-Yekutieli or Bonferroni, as one step-up rule: p · multiplier(rank) ≤ level."""

    name: str
    level: float
    tested: int

    def multiplier(self, rank: NDArray[np.int64]) -> NDArray[np.float64]:
        if self.name == "bonferroni":
            return np.full(len(rank), float(self.tested))
        return self.tested / rank * (_harmonic(self.tested) if self.name == "by" else 1)

    def lowest_bin(self, cells_from_bin: NDArray[np.int64]) -> int:
        """No discovery can lie in a lower evidence bin.

        The weakest discovery has a p-value above its bin's floor, and a rank within the cells from that bin up.
        """
        possible = (P_FLOOR * self.multiplier(np.maximum(cells_from_bin, 1)) <= self.level)[1:]
        return 1 + int(possible.argmax()) if self.tested else BINS - 1

    def select(self, batches: Iterable[NDArray[np.float64]], folder: Path) -> Discoveries:
        """`batches` must hold every discovery's p-value. They are sorted in a file, not in memory."""
        with (folder / "p").open("wb") as file:
            for batch in batches:
                file.write(batch[batch <= self.level].data)
            size = file.tell() // 8
        count, smallest = 0, np.inf
        if size:
            np.memmap(folder / "p", np.float64, "r+").sort()
        with (folder / "q").open("wb") as file:
            for start in reversed(range(0, size, _AT_ONCE)):
                p = np.fromfile(folder / "p", np.float64, _AT_ONCE, offset=8 * start)
                scaled = p * self.multiplier(np.arange(start + 1, start + len(p) + 1))
                q = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], smallest)
                count, smallest = count + int((q <= self.level).sum()), q[0]
                file.seek(8 * start)
                file.write(q.data)
        return Discoveries(count, self.level / self.multiplier(np.array([count]))[0] if count else 0.0, folder)
