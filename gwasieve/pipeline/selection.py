"""Choose the cells of the results, exactly, from the parts' summaries and candidates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwasieve.io.arrays import numbers_of, record_batch
from gwasieve.io.files import read_arrow, write_arrow
from gwasieve.kernels.screen import P_FLOOR, UNTESTED, bin_at
from gwasieve.pipeline.plan import Part, Plan
from gwasieve.pipeline.procedures import Discoveries, Procedure
from gwasieve.pipeline.scan_part import CANDIDATES
from gwasieve.pipeline.screening import factor_floor
from gwasieve.pipeline.source import Columns
from gwasieve.pipeline.statistics import p_values
from gwasieve.pipeline.summary import Summary
from gwasieve.pipeline.workers import Workers


@dataclass(frozen=True)
class Selection:
    discoveries: Discoveries
    top_cells: NDArray[np.int64]
    scratch: Path

    def tested(self, part: Part) -> Iterator[Columns]:
        """The part's candidates that got the exact test, with their evidence."""
        return _read_tested(self.scratch, part)


def select(plan: Plan, summary: Summary, workers: Workers, scratch: Path) -> Selection:
    top = plan.options.top
    counts = summary.evidence_counts.copy()
    counts[UNTESTED] = 0
    cells_from_bin = counts[::-1].cumsum()[::-1]
    procedure = Procedure(plan.options.procedure, plan.options.level, int(counts.sum()))

    def bin_with(cells: int) -> int:
        return max(1, int((cells_from_bin >= cells).sum()) - 1)

    margin = max(method.margin for method in plan.source.methods)
    lowest_bin = procedure.lowest_bin(cells_from_bin)
    if margin:  # with a little to spare, since the screen may also understate the threshold
        lowest_bin = 1 if plan.options.exhaustive else _bin_below(P_FLOOR[lowest_bin - 1], 1.05 * margin)
    for_top = top * max(method.candidates_for_top for method in plan.source.methods)
    lowest_bin = min(lowest_bin, max(bin_with(for_top), plan.lowest_bin))
    while True:
        if lowest_bin < plan.lowest_bin:
            workers.scan(plan.parts, lowest_bin)
        test = partial(_test_part, plan, lowest_bin, factor_floor(summary.top_factors, top), scratch)
        workers.run("testing", test, plan.parts, total=int(cells_from_bin[lowest_bin]))
        by_p, by_factor = _Best("neg_log10_p", top), _Best("log10_bf", top)
        for part in plan.parts:
            for columns in _read_tested(scratch, part):
                by_p.add(columns)
                by_factor.add(columns)
        batches = (p_values(columns["neg_log10_p"]) for part in plan.parts for columns in _read_tested(scratch, part))
        discoveries = procedure.select(batches, scratch)

        # Under a bound, the smallest p-values are certain once they lie below anything that was passed over.
        certain = len(by_p.values) if margin else (p_values(by_p.values) < P_FLOOR[lowest_bin - 1]).sum()
        needed = lowest_bin if certain == top else min(bin_with(4 * cells_from_bin[lowest_bin]), lowest_bin - 1)
        if margin and discoveries.count:
            needed = min(needed, _bin_below(discoveries.threshold, margin))
        if needed == lowest_bin or cells_from_bin[lowest_bin] == procedure.tested:
            return Selection(discoveries, np.union1d(by_p.cells, by_factor.cells), scratch)
        lowest_bin = needed


def _bin_below(p: float, margin: float) -> int:
    return bin_at(-NormalDist().inv_cdf(max(p, 1e-300) / 2) - margin)


def _tested_file(scratch: Path, part: Part) -> Path:
    return scratch / f"{part.index}.tested.arrow"


def _read_tested(scratch: Path, part: Part) -> Iterator[Columns]:
    return map(numbers_of, read_arrow(_tested_file(scratch, part)))


def _test_part(
    plan: Plan, lowest_bin: int, floor: float, scratch: Path, part: Part, _threads: int, advance: Callable[[int], None]
) -> None:
    def tested(candidates: Columns) -> Columns:
        wanted = candidates.pop("bin") >= lowest_bin
        binned = int(wanted.sum())
        if "rough_log_bf" in candidates:
            wanted |= candidates.pop("rough_log_bf") >= floor
        columns = {name: column[wanted] for name, column in candidates.items()}
        columns |= plan.statistics.evidence(columns)._asdict()
        advance(binned)
        return columns

    batches = map(numbers_of, read_arrow(plan.store.part_file(part.index, CANDIDATES)))
    write_arrow(_tested_file(scratch, part), (record_batch(tested(batch)) for batch in batches), compression=None)


class _Best:
    """The cells with the largest values of a column, ties going to the earlier."""

    def __init__(self, column: str, count: int) -> None:
        self._column, self._count = column, count
        self.values: NDArray[Any] = np.empty(0)
        self.cells: NDArray[Any] = np.empty(0, np.int64)

    def add(self, columns: Columns) -> None:
        floor = self.values[-1] if 0 < self._count == len(self.values) else -np.inf
        better = columns[self._column] >= floor
        values, cells = (
            np.append(old, columns[name][better]) for old, name in ((self.values, self._column), (self.cells, "cell"))
        )
        order = np.lexsort((cells, -values))[: self._count]
        self.values, self.cells = values[order], cells[order]
