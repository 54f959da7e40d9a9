"""The cores and memory that this process was really given, and a way to keep them busy."""

import math
import os
import resource
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_CGROUPS = Path("/sys/fs/cgroup")


def _cgroup_settings(name: str) -> Iterator[list[int]]:
    """A setting's numbers at each level from this process's control group (version 2) upwards, where it is a limit."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::"):
                group = Path(line[3:].lstrip("/"))
                for level in (group, *group.parents):
                    with suppress(OSError, ValueError):
                        yield [int(word) for word in (_CGROUPS / level / name).read_text().split()]


def _slurm(name: str) -> list[int]:
    value = os.environ.get(name, "")
    return [int(value)] if value.isdigit() and int(value) else []


def available_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [math.ceil(quota / period) for quota, period in _cgroup_settings("cpu.max")]
    return min([cores, *quotas, *_slurm("SLURM_CPUS_PER_TASK")])


def available_memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    megabytes = _slurm("SLURM_MEM_PER_NODE") + [each * available_threads() for each in _slurm("SLURM_MEM_PER_CPU")]
    return min(
        [installed, *(limit for (limit,) in _cgroup_settings("memory.max")), *(size << 20 for size in megabytes)]
    )


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def ordered_map(function: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """`map` on threads, never more than a few items ahead of its reader."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
