"""The kernels as a scan uses them: in float64, in batches of one size, from and to NumPy.

A cell's numbers always come from the same compiled code, so they cannot depend on which cells it is grouped with.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from gwasieve import kernels
from gwasieve.kernels.tables import Model, Table, collapse, table_to_test
from gwasieve.pipeline.devices import Kernel, in_batches
from gwasieve.pipeline.source import Columns

_CPU_BATCH = 128  # a batch's working arrays stay in the core's cache
_GPU_BATCH = 1 << 15


class Evidence(NamedTuple):
    neg_log10_p: Any
    log10_bf: Any
    log10_bf_crude: Any


def p_values(neg_log10_p: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.power(10.0, -np.ascontiguousarray(neg_log10_p))


def _evidence(table: Table, *, model: Model, prior: tuple[float, float]) -> Evidence:
    test = kernels.exact_test(table_to_test(table, model))
    crude = kernels.log_bayes_factor(*collapse(table, model), prior=prior)
    logs = (abs(test.log_p), test.log_bayes_factor if model == "additive" else crude, crude)
    return Evidence(*(value / math.log(10) for value in logs))


_EVIDENCE = Kernel(_evidence, x64=True)
_ESTIMATE = Kernel(kernels.estimate, x64=True)
_INTERVAL = Kernel(kernels.interval, x64=True)


@dataclass(frozen=True)
class Statistics:
    table_type: type[Table]
    model: Model
    prior: tuple[float, float]
    device: jax.Device

    @property
    def is_two_by_two(self) -> bool:
        return self.model != "additive"

    @property
    def _batch(self) -> int:
        return _CPU_BATCH if self.device.platform == "cpu" else _GPU_BATCH

    def table(self, cells: Columns) -> Table:
        return self.table_type(*(cells[name] for name in self.table_type._fields))

    def evidence(self, cells: Columns) -> Evidence:
        table = self.table(cells)
        return in_batches(
            lambda some: _EVIDENCE(self.device, some, model=self.model, prior=self.prior), table, self._batch
        )

    def estimate(self, cells: Columns) -> kernels.Estimate:
        table = self.table(cells)
        return in_batches(lambda some: _ESTIMATE(self.device, some), table_to_test(table, self.model), self._batch)

    def interval(self, cells: Columns, alpha: float) -> kernels.Interval:
        table = self.table(cells)
        return in_batches(
            lambda some: _INTERVAL(self.device, some, np.float64(alpha)), table_to_test(table, self.model), self._batch
        )
