"""Choosing a device, and running kernels on it from many threads."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gwasieve.errors import InputError

# The pipeline keeps every core busy itself, so splitting one kernel among threads would only add waiting.
_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def choose_device(name: str) -> jax.Device:
    try:
        return jax.local_devices(backend=None if name == "auto" else name)[0]
    except RuntimeError as error:
        raise InputError(
            f'--device {name}: JAX sees no such device. For an NVIDIA GPU, install the extra: pip install ".[cuda]". '
            "Otherwise use --device cpu."
        ) from error


class Kernel:
    """A jitted function that runs in its own precision, whatever the caller's JAX settings, and compiles only once."""

    def __init__(self, function: Callable[..., Any], *, x64: bool, **jit_options: Any) -> None:
        self._on_cpu = jax.jit(function, compiler_options=_CPU_OPTIONS, **jit_options)
        self._elsewhere = jax.jit(function, **jit_options)
        self._x64 = x64
        self._compiling = threading.Lock()
        self._compiled: set[object] = set()

    def __call__(self, device: jax.Device, *arguments: Any, **static: Any) -> Any:
        jitted = self._on_cpu if device.platform == "cpu" else self._elsewhere
        leaves, structure = jax.tree.flatten(arguments)
        signature = (device, structure, tuple(map(np.shape, leaves)), tuple(static.items()))
        with jax.enable_x64(self._x64), jax.default_device(device):
            if signature not in self._compiled:
                with self._compiling:  # JAX would compile once for each thread that arrives meanwhile
                    result = jitted(*arguments, **static)
                    self._compiled.add(signature)
                    return result
            return jitted(*arguments, **static)


def in_batches(function: Callable[[Any], Any], columns: Any, size: int) -> Any:
    """Apply a function of fixed shape to a tree of vectors, and bring the results to the host."""
    length = len(jax.tree.leaves(columns)[0])
    end = max(size, length + -length % size)  # even no rows take one call, which gives the results their types
    padded = jax.tree.map(lambda column: np.append(column, np.zeros(end - length, column.dtype)), columns)
    results = [
        jax.device_get(function(jax.tree.map(lambda column, at=at: column[at : at + size], padded)))
        for at in range(0, end, size)
    ]
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[:length], *results)
