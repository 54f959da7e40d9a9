"""A plot as data. `figures` draws it with Matplotlib, and `charts.js` in the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gwasieve.report.colours import GREY

LINEAR_UP_TO = 20  # of a "symlog" axis, which is logarithmic beyond
_GRID = (2048, 256)


@dataclass(frozen=True)
class Axis:
    label: str = ""
    limits: tuple[float, float] | None = None  # by default from 0 to the largest value
    ticks: Sequence[float] | None = None
    names: Sequence[str] | None = None  # of the ticks
    scale: Literal["linear", "log", "symlog"] = "linear"
    lists: bool = False  # its ticks name rows or columns, so none may be dropped


@dataclass(frozen=True)
class Layer:
    """Dots, rings or a line through points; bars from x to `x_end`; or a guide across the plot.

    The guides are a level at y, an upright at x, a floor that shades all below y, and the diagonal.
    """

    mark: Literal["dots", "rings", "line", "bars", "level", "upright", "floor", "diagonal"]
    x: NDArray = field(default_factory=lambda: np.zeros(1))
    y: NDArray = field(default_factory=lambda: np.zeros(1))
    colour: str = GREY
    label: str = ""
    size: float | NDArray = 4  # the width of a dot or a bar, in pixels
    x_end: NDArray | None = None
    diagnosis: NDArray | None = None  # of each point, in a chart that is shown for one diagnosis at a time
    tips: Sequence[str] | None = None  # for each point

    def only(self, diagnosis: int) -> "Layer":
        if self.diagnosis is None:
            return self
        rows = self.diagnosis == diagnosis
        return replace(self, x=self.x[rows], y=self.y[rows], diagnosis=None, tips=None)


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    layers: list[Layer]
    height: int = 340  # in pixels
    note: str = ""  # what a reader must know to read it rightly


def evidence_axis(neg_log10_p: NDArray, label: str = "−log₁₀ p") -> Axis:
    """Logarithmic above LINEAR_UP_TO if need be, so that one huge hit does not flatten the rest."""
    most = neg_log10_p.max(initial=0)
    if most <= 2 * LINEAR_UP_TO:
        return Axis(label)
    ticks = [0, 5, 10, 15, *(digit * 10**power for power in range(1, 10) for digit in (2, 5, 10))]
    return Axis(f"{label} (log scale above {LINEAR_UP_TO})", ticks=[t for t in ticks if t <= most], scale="symlog")


def thinned(x: NDArray, y: NDArray, group: NDArray, most: int) -> NDArray[np.int64]:
    """About `most` of the points: each group's highest in each square of a grid that allows, and others at random."""
    if len(x) <= most:
        return np.arange(len(x))
    rows = np.argsort(-y)
    height = np.log1p(y[rows] / LINEAR_UP_TO)
    column, line = (
        ((values - values.min()) * ((squares - 1) / (np.ptp(values) or 1))).astype(np.int64)
        for values, squares in zip((x[rows], height), _GRID, strict=True)
    )
    for step in range(_GRID[0].bit_length()):
        square = (group[rows].astype(np.int64) * _GRID[0] + (column >> step)) * _GRID[1] + (line >> step)
        if 1 + np.count_nonzero(np.diff(np.sort(square))) <= most:
            break
    highest = np.unique(square, return_index=True)[1]
    kept = np.random.default_rng(0).random(len(rows)) < (most - len(highest)) / len(rows)
    kept[highest] = True
    return rows[kept]
