"""Fit the Beta prior of Press's factor by gradient descent, together with the share of cells that are associated."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import betaln

from gwasieve import kernels

CELLS, CASES, CONTROLS = 5000, 200, 400

rng = np.random.default_rng(0)
control_rate, other_rate = rng.beta(2, 6, (2, CELLS))
case_count = rng.binomial(CASES, np.where(rng.random(CELLS) < 0.3, other_rate, control_rate))
control_count = rng.binomial(CONTROLS, control_rate)


def loss(parameters: jax.Array) -> jax.Array:
    (a, b), log_odds = jnp.exp(parameters[:2]), parameters[2]
    factor = kernels.log_bayes_factor(case_count, CASES, control_count, CONTROLS, prior=(a, b))
    # The factor is a ratio. Its denominator, the chance of the data with one common rate, depends on the prior too.
    showing = case_count + control_count
    null = betaln(showing + a, CASES + CONTROLS - showing + b) - betaln(a, b)
    return -jnp.mean(null + jax.nn.softplus(factor + log_odds) - jax.nn.softplus(log_odds))


def descend(parameters: jax.Array, _: None) -> tuple[jax.Array, None]:
    return parameters - 0.2 * jax.grad(loss)(parameters), None


fitted, _ = jax.lax.scan(descend, jnp.zeros(3), length=300)
a, b, share = *jnp.exp(fitted[:2]), jax.nn.sigmoid(fitted[2])
print(f"prior Beta({a:.2f}, {b:.2f}), share {share:.2f}; the truth is Beta(2, 6) and 0.3")
