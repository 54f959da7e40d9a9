"""Slow, obvious twins of the fast paths."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


@dataclass
class EnumeratedNull:
    """Every way to deal the people out, for classes with scores 0, 1 and perhaps 2."""

    offsets: np.ndarray  # S - s
    log_mass: np.ndarray

    @classmethod
    def of(cls, cases, controls):
        cases, controls = ([*map(int, row), 0][:3] for row in (cases, controls))
        if sum(cases) > sum(controls):  # the controls' score mirrors the cases', and is quicker to list
            mirror = cls.of(controls, cases)
            return cls(-mirror.offsets[::-1], mirror.log_mass[::-1])
        n0, n1, n2 = np.add(cases, controls)
        drawn = sum(cases)
        log_mass = np.full(min(2 * drawn, n1 + 2 * n2) + 1, -np.inf)
        for twos in range(min(n2, drawn) + 1):
            ones = np.arange(max(0, drawn - twos - n0), min(n1, drawn - twos) + 1)
            terms = log_choose(n2, twos) + log_choose(n1, ones) + log_choose(n0, drawn - twos - ones)
            log_mass[ones + 2 * twos] = np.logaddexp(log_mass[ones + 2 * twos], terms)
        scores = np.flatnonzero(np.isfinite(log_mass))
        return cls(scores - cases[1] - 2 * cases[2], log_mass[scores] - logsumexp(log_mass))

    @classmethod
    def of_strata(cls, tables):
        total = cls(np.zeros(1, int), np.zeros(1))
        for null in (cls.of(*table) for table in tables):
            offsets, place = np.unique(np.add.outer(total.offsets, null.offsets), return_inverse=True)
            log_mass = np.full(len(offsets), -np.inf)
            np.logaddexp.at(log_mass, place.ravel(), np.add.outer(total.log_mass, null.log_mass).ravel())
            total = cls(offsets, log_mass)
        return total

    def tilted(self, tilt):
        exponent = self.log_mass + tilt * self.offsets
        return exponent - logsumexp(exponent)

    def log_point(self, offset):
        return self.log_mass[self.offsets == offset].max(initial=-np.inf)

    def log_tail(self, side, tilt=0.0):
        return logsumexp(self.tilted(tilt)[side * self.offsets >= 0])

    def log_p(self):
        return min(0.0, np.log(2) + min(self.log_tail(1), self.log_tail(-1)))

    def log_bayes_factor(self, case_total, control_total):
        height = max(self.log_point(0), (self.log_point(-1) + self.log_point(1)) / 2)
        return np.log((case_total + control_total + 1) / ((case_total + 1) * (control_total + 1))) - height

    def estimate(self):
        if self.offsets[0] == 0 or self.offsets[-1] == 0:
            return (-np.inf if self.offsets[0] == 0 else np.inf), np.nan
        tilt = brentq(lambda tilt: np.exp(self.tilted(tilt)) @ self.offsets, -80, 80, xtol=1e-12)
        return tilt, (np.exp(self.tilted(tilt)) @ self.offsets**2) ** -0.5

    def limit(self, side, alpha):
        """The lower limit for side 1, the upper for side -1."""
        if not (side * self.offsets < 0).any():
            return -side * np.inf
        return brentq(lambda tilt: self.log_tail(side, tilt) - np.log(alpha / 2), -80, 80, xtol=1e-12)


def awkward_tables(rng, count, classes, largest=3000):
    """Tables of every shape: rare and common, inbred, unbalanced, null and extreme. All have a testable null."""
    tables = []
    while len(tables) < count:
        frequency = 10 ** rng.uniform(-3, -0.3)
        shares = np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])[:classes]
        if rng.random() < 0.4:
            shares = rng.dirichlet(np.full(classes, 0.3)) + 1e-9
        effect = np.exp(rng.choice([0, 0.3, 2]) * rng.normal() * np.arange(classes))
        if rng.random() < 0.2:
            effect *= np.exp(rng.normal(size=classes))
        sizes = int(largest ** rng.random()), int(10 ** rng.uniform(0, 6.3))
        table = np.array(
            [rng.multinomial(n, p / p.sum()) for n, p in zip(sizes, (shares * effect, shares), strict=True)]
        )
        if np.count_nonzero(table.sum(0)) > 1:
            tables.append(table[:: rng.choice([1, -1]), :: rng.choice([1, -1])])
    return np.array(tables)


def count_genotypes(genotypes, members):
    """(sets, 3, markers) people with 0, 1 and 2 copies, from a (markers, samples) matrix with -1 for missing."""
    return np.array([[(genotypes[:, chosen] == copies).sum(1) for copies in range(3)] for chosen in members])
