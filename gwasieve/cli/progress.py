"""Progress on standard error: a bar on a terminal, and otherwise a plain line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

Report = Callable[[str, int, int], None]

_SECONDS_BETWEEN_LINES = 10


class _Pace:
    """The rate and time left of whichever stage is running."""

    def __init__(self, unit: str) -> None:
        self._unit, self._started = unit, time.monotonic()

    def describe(self, done: int, total: int) -> str:
        if not done:
            self._started = time.monotonic()
            return f"{total:,} {self._unit}"
        rate = done / max(time.monotonic() - self._started, 1e-6)
        speed = f"{rate / 1e6:,.1f} million" if rate >= 1e6 else f"{rate:,.0f}"
        left = timedelta(seconds=round((total - done) / rate))
        return f"{done * 100 // total}% of {total:,} {self._unit}, {speed} {self._unit}/s, {left} left"


@contextmanager
def progress_display(unit: str) -> Iterator[Report]:
    """A stage starts with a report of none done."""
    pace = _Pace(unit)
    if not sys.stderr.isatty():
        printed = time.monotonic()

        def print_line(stage: str, done: int, total: int) -> None:
            nonlocal printed
            if done in (0, total) or time.monotonic() - printed >= _SECONDS_BETWEEN_LINES:
                print(f"{stage}: {pace.describe(done, total)}", file=sys.stderr, flush=True)
                printed = time.monotonic()

        yield _without_repeats(print_line)
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = ("{task.description:<10}", BarColumn(bar_width=None), "{task.fields[pace]}")
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("reading", total=None, pace="")

        def move_bar(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total, pace=pace.describe(done, total))

        yield _without_repeats(move_bar)


def _without_repeats(report: Report) -> Report:
    last = None

    def report_if_new(*state: object) -> None:
        nonlocal last
        if state != last:
            report(*state)  # type: ignore[arg-type]
        last = state

    return report_if_new
