"""The samples' ancestries and ages, which confound a scan that ignores them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gwasieve.simulation.recipe import Recipe

AGES = (40, 80)
COMPONENTS = 10
COMPONENT_NOISE = 0.1  # beside ancestries that lie about 1 from the centre on every component
RISK_BY_ANCESTRY = 0.6  # the standard deviation of a diagnosis's log risk
RISK_BY_YEAR = 0.03  # the most that it rises with age
POOL = 8  # samples drawn evenly for each one that is then chosen by risk


@dataclass(frozen=True)
class Population:
    """The four samples of a `.bed` byte share an ancestry, so that genotypes can still be drawn a byte at a time."""

    ancestries: int
    ancestry: NDArray[np.int64]
    age: NDArray[np.int64]
    components: NDArray[np.float64]  # (samples, COMPONENTS)

    def choose(self, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
        """Distinct samples, in random order. With several ancestries, each call favours its own, and the old."""
        samples = len(self.age)
        if self.ancestries == 1:
            return rng.choice(samples, count, replace=False)
        pool = rng.choice(samples, min(samples, POOL * count), replace=False)
        risk = rng.normal(0, RISK_BY_ANCESTRY, self.ancestries)[self.ancestry[pool]]
        risk += rng.uniform(0, RISK_BY_YEAR) * self.age[pool] + rng.logistic(size=len(pool))
        return rng.permutation(pool[np.argpartition(-risk, count - 1)[:count]])


def draw_population(recipe: Recipe, rng: np.random.Generator) -> Population:
    """The kth ancestry is 1/k as common as the first."""
    shares = 1 / np.arange(1, recipe.ancestries + 1)
    ancestry = rng.choice(recipe.ancestries, -(-recipe.samples // 4), p=shares / shares.sum()).repeat(4)
    ancestry = ancestry[: recipe.samples]
    components = rng.normal(size=(recipe.ancestries, COMPONENTS))[ancestry]
    components += rng.normal(0, COMPONENT_NOISE, components.shape)
    return Population(recipe.ancestries, ancestry, rng.integers(*AGES, recipe.samples), components - components.mean(0))
