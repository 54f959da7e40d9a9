"""Time whole commands, each in a process of its own, or calls in this one."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAUNCHER = Path(__file__).with_name("launcher.py")
CACHE_OVERRIDES = ("JAX_COMPILATION_CACHE_DIR", "NUMBA_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")

Command = Sequence[str | Path]


class Unavailable(Exception):
    """A program or a data set is not on this machine."""


class Failed(Exception):
    """A command failed, or did other work than it was asked for."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str = ""
    details: dict[str, object] = field(default_factory=dict)  # what the command says about its own work


@dataclass(frozen=True)
class Timing:
    """Our side of a comparison: the median time and highest peak of the warm runs, and the cold run before them."""

    seconds: float
    cold_seconds: float | None
    peak_bytes: int
    warm_seconds: list[float]
    details: dict[str, object]


def run(command: Command, cache: Path | None = None) -> Run:
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        raise Unavailable(f"{words[0]} is not installed")
    environment = {name: value for name, value in os.environ.items() if name not in CACHE_OVERRIDES}
    environment["JAX_PLATFORMS"] = "cpu"  # the peers have no GPU
    if cache:
        environment["XDG_CACHE_HOME"] = str(cache)
    launch = [sys.executable, "-I", "-S", LAUNCHER, *words]
    done = subprocess.run(launch, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise Failed(f"`{shlex.join(words)}` failed: {' '.join(done.stderr.strip().splitlines()[-3:])}")
    return Run(**json.loads(done.stdout))


def median_of(repeats: int, seconds: Callable[[], float]) -> float:
    return statistics.median(seconds() for _ in range(repeats))


def median_seconds(call: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """Of five calls in this process, after one that compiles."""
    import jax

    def seconds() -> float:
        start = clock()
        jax.block_until_ready(call())
        return clock() - start

    seconds()
    return median_of(5, seconds)


def cold_then_warm(repeats: int, attempt: Callable[[Path], Run]) -> Timing:
    """Call `attempt` with an empty cache folder, and then `repeats` times more with the same folder."""
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (attempt(Path(cache)) for _ in range(1 + repeats))
    seconds = [each.seconds for each in warm]
    peak_bytes = max(each.peak_bytes for each in warm)
    return Timing(statistics.median(seconds), cold.seconds, peak_bytes, seconds, warm[-1].details)


def load_into_page_cache(*paths: Path) -> None:
    buffer = bytearray(1 << 24)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
