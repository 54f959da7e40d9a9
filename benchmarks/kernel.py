"""The kernel workload's child process: `python -m benchmarks.kernel TABLES.npy float32|float64|scipy REPEATS`.

Prints, as JSON, the time of each call on tables already in memory. The first call includes compiling.
"""

import json
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

CHECKED_TABLES = 250_000
TOLERANCES = {"float32": {"atol": 1e-3, "rtol": 1e-5}, "float64": {"atol": 1e-7, "rtol": 1e-12}}


def scipy_log_bayes_factor(
    case_count: NDArray, case_total: NDArray, control_count: NDArray, control_total: NDArray
) -> NDArray[np.float64]:
    case_rest, control_rest = case_total - case_count + 1, control_total - control_count + 1
    return (
        betaln(case_count + 1, case_rest)
        + betaln(control_count + 1, control_rest)
        - betaln(case_count + control_count + 1, case_rest + control_rest - 1)
    )


def time_calls(call: Callable[[], object], count: int) -> list[float]:
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return seconds


def time_scipy(tables: NDArray[np.int32], repeats: int) -> dict[str, object]:
    columns = tables.astype(np.float64)
    return {"seconds": time_calls(lambda: scipy_log_bayes_factor(*columns), repeats)}


def time_gwasieve(tables: NDArray[np.int32], precision: str, repeats: int) -> dict[str, object]:
    import jax

    from gwasieve.kernels import log_bayes_factor

    with jax.enable_x64(precision == "float64"):
        columns = jax.block_until_ready([jax.device_put(row.astype(precision)) for row in tables])
        seconds = time_calls(lambda: log_bayes_factor(*columns).block_until_ready(), 1 + repeats)
        ours = np.asarray(log_bayes_factor(*columns))[:CHECKED_TABLES]
    theirs = scipy_log_bayes_factor(*tables[:, :CHECKED_TABLES])
    difference = float(np.abs(ours - theirs).max())
    if ours.dtype != precision or not np.allclose(ours, theirs, **TOLERANCES[precision]):
        sys.exit(f"Asked for {precision}, the kernel gave {ours.dtype} values up to {difference:.2g} from SciPy's.")
    return {"seconds": seconds, "largest_difference": difference, "tables_checked": len(ours)}


def main(path: str, side: str, repeats: str) -> None:
    tables = np.load(path)
    result = time_scipy(tables, int(repeats)) if side == "scipy" else time_gwasieve(tables, side, int(repeats))
    print(json.dumps(result | {"tables": tables.shape[1]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
