"""A scan's statistics for any of its cells, in float64, from and to NumPy.

A cell's numbers always come from the same compiled code, so they cannot depend on which cells it is grouped with.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gwasieve import kernels
from gwasieve.kernels.ordinary import by_enumeration, by_saddlepoint
from gwasieve.kernels.tables import GenotypeCounts, Model, Table, TwoByTwo, collapse, table_to_test
from gwasieve.pipeline.devices import Kernel
from gwasieve.pipeline.options import ScanOptions
from gwasieve.pipeline.source import Columns, Method


class Evidence(NamedTuple):
    neg_log10_p: Any
    log10_bf: Any
    log10_bf_crude: Any


def p_values(neg_log10_p: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.power(10.0, -np.ascontiguousarray(neg_log10_p))


def _interval(cells: tuple[Table, jax.Array]) -> kernels.Interval:
    return kernels.interval(*cells)


_TEST, _ESTIMATE, _INTERVAL = (Kernel(f, x64=True) for f in (kernels.exact_test, kernels.estimate, _interval))


_SHORT_CUTS = ((Kernel(by_saddlepoint, x64=True), 2048), (Kernel(by_enumeration, x64=True), 512))


def _is_unremarkable(table: GenotypeCounts) -> NDArray[np.bool_]:
    """By the allelic chi-square, which only spares the short cuts the cells that they would turn down."""
    n, cases, m, controls = (np.asarray(counts, float) for counts in collapse(table, "allelic"))
    total = cases + controls
    return (n * controls - m * cases) ** 2 * total < 12 * cases * controls * (n + m) * (total - n - m)


def _crude_factor(table: Table, *, prior: tuple[float, float]) -> jax.Array:
    return kernels.log_bayes_factor(*table, prior=prior)


_CRUDE_FACTOR = Kernel(_crude_factor, x64=True)


def model_of(table_type: type[Table], options: ScanOptions) -> Model:
    """A 2×2 table is tested as it is, which is what any model but the additive one does."""
    return "allelic" if table_type is TwoByTwo else cast(Model, options.model)


def table_of(table_type: type[Table], cells: Columns) -> Table:
    return table_type(*(cells[name] for name in table_type._fields))


@dataclass(frozen=True)
class Unadjusted:
    table_type: type[Table]
    model: Model
    device: jax.Device
    margin: float = 0.0
    candidates_for_top: int = 12

    def _table(self, cells: Columns) -> Table:
        return table_to_test(table_of(self.table_type, cells), self.model)

    def test(self, cells: Columns) -> kernels.ExactTest:
        return kernels.ExactTest(*self._infer(cells, {0: _TEST})[:2])

    def estimate(self, cells: Columns) -> kernels.Estimate:
        return kernels.Estimate(*self._infer(cells, {2: _ESTIMATE})[2:])

    def test_and_estimate(self, cells: Columns) -> Any:
        return self._infer(cells, {0: _TEST, 2: _ESTIMATE})

    def _infer(self, cells: Columns, general: dict[int, Kernel]) -> Any:
        """Rows of log p, log BF, estimate and error: by a short cut if one serves, else by the `general` kernels."""
        table = self._table(cells)
        values, left = np.empty((4, len(table[0]))), np.ones(len(table[0]), bool)

        def rows_of(at: NDArray[np.intp]) -> Table:
            return type(table)(*(counts[at] for counts in table))

        if isinstance(table, GenotypeCounts):
            worth_trying = _is_unremarkable(table)
            for kernel, size in _SHORT_CUTS:
                if len(at := np.flatnonzero(left & worth_trying)):
                    outcome = kernel.map(self.device, rows_of(at), size=size)
                    values[:, at], left[at] = outcome[:4], ~outcome.trusted
        if len(at := np.flatnonzero(left)):
            for row, kernel in general.items():
                values[row : row + 2, at] = kernel.map(self.device, rows_of(at))
        return values

    def interval(self, cells: Columns, alpha: ArrayLike) -> kernels.Interval:
        table = self._table(cells)
        return _INTERVAL.map(self.device, (table, np.full(len(table[0]), alpha, np.float64)))


@dataclass(frozen=True)
class Statistics:
    table_type: type[Table]
    model: Model
    prior: tuple[float, float]
    device: jax.Device
    methods: list[Method]  # by the cells' `analysis`

    def is_plain(self, analysis: int) -> bool:
        """Whether its cells are single 2×2 tables, whose Bayes factor is Press's own."""
        return self.model != "additive" and isinstance(self.methods[analysis], Unadjusted)

    def table(self, cells: Columns) -> Table:
        return table_of(self.table_type, cells)

    def evidence(self, cells: Columns) -> Evidence:
        return self._evidence(cells, *self._by_analysis(cells, lambda method, some: method.test(some)))

    def evidence_and_estimate(self, cells: Columns) -> tuple[Evidence, kernels.Estimate]:
        values = self._by_analysis(cells, lambda method, some: method.test_and_estimate(some), rows=4)
        return self._evidence(cells, *values[:2]), kernels.Estimate(*values[2:])

    def _evidence(self, cells: Columns, log_p: Any, log_factor: Any) -> Evidence:
        crude = _CRUDE_FACTOR.map(self.device, collapse(self.table(cells), self.model), prior=self.prior, size=4096)
        is_plain = np.array(list(map(self.is_plain, range(len(self.methods)))))[cells["analysis"]]
        return Evidence(*(x / math.log(10) for x in (abs(log_p), np.where(is_plain, crude, log_factor), crude)))

    def estimate(self, cells: Columns) -> kernels.Estimate:
        return kernels.Estimate(*self._by_analysis(cells, lambda method, some: method.estimate(some)))

    def interval(self, cells: Columns, alpha: ArrayLike) -> kernels.Interval:
        cells = cells | {"alpha": np.full(len(cells["cell"]), alpha)}
        return kernels.Interval(*self._by_analysis(cells, lambda method, some: method.interval(some, some["alpha"])))

    def _by_analysis(
        self, cells: Columns, infer: Callable[[Method, Columns], Any], rows: int = 2
    ) -> NDArray[np.float64]:
        values = np.empty((rows, len(cells["cell"])))
        for analysis, method in enumerate(self.methods):
            if (chosen := cells["analysis"] == analysis).any():
                at = slice(None) if chosen.all() else chosen
                values[:, at] = infer(method, {name: column[at] for name, column in cells.items()})
        return values
