"""Genotypes → counts → Bayes factors → BH in one jitted function, with the markers shared among four devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from gwasieve import kernels

jax.config.update("jax_num_cpu_devices", 4)  # simulated; with several GPUs, JAX uses those
mesh, by_marker = jax.make_mesh((jax.device_count(),), ("markers",)), PartitionSpec("markers")


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=(by_marker, PartitionSpec()), out_specs=by_marker)
def screen(packed: jax.Array, is_case: jax.Array) -> tuple[jax.Array, jax.Array]:
    cases, controls = kernels.count_genotypes(packed, jnp.stack([is_case, ~is_case]))
    table = kernels.collapse(kernels.GenotypeCounts(*cases, *controls), "dominant")
    # Selection is the only step that needs the other devices' cells.
    every_p = jax.lax.all_gather(jnp.exp(kernels.exact_test(table).log_p), "markers")
    discovery = kernels.benjamini_hochberg(every_p, 0.01).discovery[jax.lax.axis_index("markers")]
    return kernels.log_bayes_factor(*table), discovery


rng = np.random.default_rng(0)
is_case = np.arange(2000) < 800
frequency = np.where((np.arange(1024)[:, None] % 300 == 0) & is_case, 0.45, 0.3)  # every 300th marker is associated
codes = np.array([0b11, 0b10, 0b00], np.uint8)[rng.binomial(2, frequency)]  # as in a .bed file
packed = (codes.reshape(1024, -1, 4) << np.arange(0, 8, 2, dtype=np.uint8)).sum(2, dtype=np.uint8)

log_factor, discovery = screen(jax.device_put(packed, NamedSharding(mesh, by_marker)), is_case)
print(f"{len(log_factor.sharding.device_set)} devices found markers {np.flatnonzero(np.asarray(discovery)).tolist()}")
