"""Screen blocks on the device: add every cell to the histograms, and bring back only the candidates."""

import queue
import threading
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gwasieve.kernels import log_bayes_factor
from gwasieve.kernels.screen import BINS, UNTESTED, screen
from gwasieve.kernels.tables import Model, collapse, table_to_test
from gwasieve.pipeline.devices import Kernel, in_batches
from gwasieve.pipeline.plan import Plan
from gwasieve.pipeline.source import Block, BlockData
from gwasieve.pipeline.summary import Summary, largest

Columns = dict[str, NDArray[Any]]

_TAKEN_AT_ONCE = 4096


class _Tally(NamedTuple):
    evidence_counts: Any
    score_counts: Any
    largest_groups: Any


def _screen_block(
    tally: _Tally, block: BlockData, *, model: Model, prior: tuple[float, float], with_factors: bool, with_groups: bool
) -> tuple[_Tally, jax.Array, jax.Array | None]:
    table, diagnosis = block.every_cell()
    bins = screen(table_to_test(table, model))
    groups = tally.largest_groups
    if with_groups:
        groups = [
            largest.at[diagnosis].max(sum(row), mode="promise_in_bounds")
            for largest, row in zip(groups, table.classes, strict=True)
        ]
    tally = _Tally(
        tally.evidence_counts.at[bins.evidence.ravel()].add(1, mode="promise_in_bounds"),
        tally.score_counts.at[(diagnosis * BINS + bins.score).ravel()].add(1, mode="promise_in_bounds"),
        groups,
    )
    factors = None
    if with_factors:
        factors = jnp.where(
            bins.evidence == UNTESTED, -jnp.inf, log_bayes_factor(*collapse(table, model), prior=prior)
        ).ravel()
    return tally, bins.evidence.astype(jnp.uint8).ravel(), factors


_SCREEN = Kernel(
    _screen_block, x64=False, donate_argnums=0, static_argnames=("model", "prior", "with_factors", "with_groups")
)
_TAKE = Kernel(lambda block, places: block.cells_at(places), x64=False)


def factor_floor(top_factors: NDArray[np.float32], top: int) -> float:
    """Below this float32 log Bayes factor a cell cannot be among the `top`, whatever float64 makes of it."""
    if len(top_factors) < top:
        return -float(np.finfo(np.float32).max)
    return float(top_factors[-1]) - 0.02 - 1e-3 * abs(float(top_factors[-1])) if top else np.inf


class Screener:
    """Screens the blocks of one part, on any number of threads."""

    def __init__(self, plan: Plan, lowest_bin: int) -> None:
        self._plan, self._lowest_bin = plan, lowest_bin
        self._idle_tallies: queue.SimpleQueue[_Tally] = queue.SimpleQueue()
        self._top_factors = np.empty(0, np.float32)
        self._top_lock = threading.Lock()

    def __call__(self, block: Block) -> Columns:
        """The block's candidates in input order; with --all, every tested cell. `stored` marks the candidates."""
        plan, statistics = self._plan, self._plan.statistics
        data = jax.device_put(block.data, statistics.device, may_alias=True)
        tally, *per_cell = _SCREEN(
            statistics.device,
            self._take_tally(),
            data,
            model=statistics.model,
            prior=statistics.prior,
            with_factors=statistics.is_two_by_two,
            with_groups=plan.source.group_sizes is None,
        )
        evidence, factors = jax.device_get(per_cell)
        self._idle_tallies.put(tally)
        stored = evidence >= self._lowest_bin
        if factors is not None:
            stored |= factors >= self._raise_floor(factors)
        places = np.flatnonzero(evidence != UNTESTED if plan.options.all else stored)
        numbers = block.cell_numbers(places)
        order = np.argsort(numbers)
        places = places[order]
        table, diagnosis = in_batches(
            lambda some: _TAKE(statistics.device, data, some), places.astype(np.int32), _TAKEN_AT_ONCE
        )
        rough = {} if factors is None else {"rough_log_bf": factors[places]}
        return {
            "cell": numbers[order],
            "diagnosis": diagnosis,
            **table._asdict(),
            "bin": evidence[places],
            **rough,
            "stored": stored[places],
        }

    def _take_tally(self) -> _Tally:
        """Each is updated in place, so no two blocks may hold the same one."""
        try:
            return self._idle_tallies.get_nowait()
        except queue.Empty:
            diagnoses = len(self._plan.source.diagnoses)
            bins, scores, *groups = (
                np.zeros(size, np.int32) for size in (BINS, diagnoses * BINS, diagnoses, diagnoses)
            )
            return jax.device_put(_Tally(bins, scores, groups), self._plan.statistics.device, may_alias=False)

    def _raise_floor(self, factors: NDArray[np.float32]) -> float:
        top = self._plan.options.top
        with self._top_lock:
            contenders = factors[factors >= factor_floor(self._top_factors, top)]
            self._top_factors = largest(np.concatenate([self._top_factors, contenders]), top)
            return factor_floor(self._top_factors, top)

    def summary(self, cell_files: int) -> Summary:
        tallies = jax.device_get([self._idle_tallies.get() for _ in range(self._idle_tallies.qsize())])
        evidence, scores, groups = (np.array(each, np.int64) for each in zip(*tallies, strict=True))
        return Summary(
            self._lowest_bin,
            cell_files,
            evidence.sum(0),
            scores.sum(0).reshape(-1, BINS),
            groups.max(0),
            self._top_factors,
        )
