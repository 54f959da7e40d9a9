"""Run a stage of the pipeline over parts, with progress and timing."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

from gwasieve.pipeline.plan import Part, Plan
from gwasieve.pipeline.scan_part import is_scanned, scan_part

Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]  # stage, cells done, cells in all


class Workers:
    def __init__(self, plan: Plan, threads: int, progress: Progress | None) -> None:
        self._plan, self.threads, self._progress = plan, threads, progress
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start

    def run(
        self, stage: str, task: Callable[[Part, int, Callable[[int], None]], Outcome], parts: list[Part], total: int
    ) -> list[Outcome]:
        """Call `task(part, threads, advance)` for each part. Threads to spare go to the parts' own blocks."""
        done, lock, stopping = 0, threading.Lock(), threading.Event()

        def advance(cells: int) -> None:
            nonlocal done
            if stopping.is_set():
                raise CancelledError
            with lock:
                done += cells
                if self._progress and total:
                    self._progress(stage, done, total)

        advance(0)
        at_once = max(1, min(self.threads, len(parts)))
        with self.timing(stage), ThreadPoolExecutor(at_once) as pool:
            try:
                futures = [pool.submit(task, part, -(-self.threads // at_once), advance) for part in parts]
                for future in as_completed(futures):
                    future.result()
            except BaseException:  # an error or Ctrl-C should not wait for whole parts
                stopping.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def unscanned(self, parts: list[Part], lowest_bin: int) -> list[Part]:
        return [part for part in parts if not is_scanned(self._plan, part, lowest_bin)]

    def scan(self, parts: list[Part], lowest_bin: int) -> None:
        """Scan those of the parts that do not yet hold every candidate from this evidence bin up."""
        parts = self.unscanned(parts, lowest_bin)
        self.run(
            "scanning" if lowest_bin == self._plan.lowest_bin else "widening",
            lambda part, threads, advance: scan_part(self._plan, part, lowest_bin, threads, advance),
            parts,
            total=sum(part.cells for part in parts),
        )
