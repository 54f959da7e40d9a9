"""The two ways to count genotypes, behind one interface."""

import threading
from typing import Any, Protocol

import jax
import numpy as np
from numpy.typing import NDArray

from gwasieve.io.genotypes import ALL_MISSING
from gwasieve.kernels.dense_counting import count_genotypes

_BLOCKS_ON_DEVICE = 3  # one arriving, one being counted, one spare; each needs 12 times its packed size


class Counter(Protocol):
    def __call__(self, packed: NDArray[np.uint8], width: int) -> Any:
        """Counts of shape (sets, 3, width), zero beyond the last marker. They last until the thread's next call."""


def make_counter(members: NDArray[np.uint8], samples: int, device: jax.Device) -> Counter:
    """`members` holds a bit row for each set."""
    if device.platform != "cpu":
        return DenseCounter(members, samples, device)
    from gwasieve.kernels.bitsliced import SparseCounter  # loads Numba

    return SparseCounter(members)


@jax.jit
def _count_aligned(packed: jax.Array, members: jax.Array) -> jax.Array:
    return count_genotypes(jax.numpy.pad(packed, ((0, 0), (0, members.shape[1] // 4 - packed.shape[1]))), members)


class DenseCounter:
    """Sends packed bytes to the device, where the sets stay as an int8 matrix."""

    def __init__(self, members: NDArray[np.uint8], samples: int, device: jax.Device) -> None:
        aligned = samples + -samples % 128  # matrix units want rows that start on a boundary
        self._members = jax.device_put(np.unpackbits(members, 1, aligned, "little").view(np.int8), device)
        self._device = device
        self._room = threading.Semaphore(_BLOCKS_ON_DEVICE)

    def __call__(self, packed: NDArray[np.uint8], width: int) -> jax.Array:
        if len(packed) < width:
            packed = np.pad(packed, ((0, width - len(packed)), (0, 0)), constant_values=ALL_MISSING)
        with self._room:
            return _count_aligned(jax.device_put(packed, self._device), self._members).block_until_ready()
