"""Small inputs for tests, made without the product's own writers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

TABLE = ["case_count", "case_total", "control_count", "control_total"]
GENOTYPES = ["case_0", "case_1", "case_2", "control_0", "control_1", "control_2"]


def pack(genotypes):
    """(markers, samples) copies, with -1 for missing, as the rows of a .bed file."""
    codes = np.array([3, 2, 0, 1], np.uint8)[genotypes]
    codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)))
    return (codes.reshape(len(codes), -1, 4) << np.arange(0, 8, 2, dtype=np.uint8)).sum(2, dtype=np.uint8)


def random_genotypes(rng, markers, samples, missing=0.03):
    genotypes = rng.binomial(2, 10 ** rng.uniform(-2.5, -0.05, (markers, 1)), (markers, samples))
    return np.where(rng.random(genotypes.shape) < missing, -1, genotypes)


def random_statuses(rng, samples):
    """(samples, 6) with NaN for missing: rare, common, mostly cases, mostly missing, and two that share controls."""
    status = (rng.random((samples, 6)) < [0.03, 0.4, 0.9, 0.5, 0.1, 0.1]).astype(float)
    status[rng.random((samples, 6)) < [0, 0.05, 0, 0.8, 0, 0]] = np.nan
    related = status[:, 4:].any(1)
    status[related, 4:] = np.where(status[related, 4:], 1, np.nan)
    return status


def write_bed(prefix, genotypes, *, ids=None, status=None, chromosomes=None, first_marker=0):
    markers, samples = genotypes.shape
    ids = [f"person{i}" for i in range(samples)] if ids is None else ids
    status = [-9] * samples if status is None else status
    chromosomes = [1] * markers if chromosomes is None else chromosomes
    Path(f"{prefix}.fam").write_text("".join(f"{i} {i} 0 0 0 {s}\n" for i, s in zip(ids, status, strict=True)))
    rows = (f"{c}\trs{i}\t0\t{100 * i + 1}\tA\tG\n" for i, c in enumerate(chromosomes, first_marker))
    Path(f"{prefix}.bim").write_text("".join(rows))
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + pack(genotypes).tobytes())
    return Path(f"{prefix}.bed")


def phenotype_frame(status):
    frame = pd.DataFrame(status, columns=[f"d{i}" for i in range(status.shape[1])])
    frame.insert(0, "IID", [f"person{i}" for i in range(len(status))])
    return frame


def random_counts(rng, rows, associated, *, genotypes=False, cases=(20, 2000), controls=(500, 100_000), effect=0.7):
    """A table of counts with a `truth` column of log odds ratios, over ten diagnoses."""
    n, m = (np.exp(rng.uniform(*np.log(limits), rows)).round().astype(int) for limits in (cases, controls))
    frequency = 10 ** rng.uniform(-2.5, -0.3, rows)
    truth = np.where(rng.random(rows) < associated, rng.normal(0, effect, rows), 0)
    odds = frequency / (1 - frequency) * np.exp(truth)
    groups = ((n, odds / (1 + odds)), (m, frequency))
    if genotypes:
        draws = [rng.multinomial(size, np.stack([(1 - p) ** 2, 2 * p * (1 - p), p**2], 1)) for size, p in groups]
        counts = dict(zip(GENOTYPES, np.hstack(draws).T, strict=True))
    else:
        counts = dict(zip(TABLE, [x for size, p in groups for x in (rng.binomial(size, p), size)], strict=True))
    names = {"marker": [f"m{i // 10}" for i in range(rows)], "diagnosis": [f"d{i % 10}" for i in range(rows)]}
    return pd.DataFrame(names | counts | {"truth": truth})


def confounded(rng, samples, markers, prevalences, planted=0):
    """Three ancestries, with markers private to one of them, and risks and exclusions that depend on ancestry."""
    ancestry, age, sex = (
        rng.choice(3, samples, p=[0.6, 0.3, 0.1]),
        rng.normal(55, 10, samples),
        rng.integers(1, 3, samples),
    )
    frequency = np.minimum(10 ** rng.uniform(-2.7, -0.4, (markers, 1)) * rng.gamma(2, 0.5, (markers, 3)), 0.9)
    frequency[::4] *= 3 * np.eye(3)[rng.choice(3, len(frequency[::4]))] * (frequency[::4] < 0.3)
    genotypes = rng.binomial(2, frequency[:, ancestry]).astype(np.int8)
    logit = np.log(prevalences) + rng.normal(0, 0.7, (3, len(prevalences)))[ancestry] + 0.04 * (age[:, None] - 55)
    truth = np.zeros((markers, len(prevalences)))
    for marker, diagnosis in zip(
        *np.divmod(rng.choice(truth.size, planted, replace=False), len(prevalences)), strict=True
    ):
        information = samples * prevalences[diagnosis] * genotypes[marker].var() + 1e-9
        truth[marker, diagnosis] = min(rng.uniform(3, 8) / np.sqrt(information), 2)
        logit[:, diagnosis] += truth[marker, diagnosis] * (genotypes[marker] - genotypes[marker].mean())
    status = 1.0 * (rng.random(logit.shape) < expit(logit))
    status[(rng.random(logit.shape) < rng.uniform(0, 0.4, (3, len(prevalences)))[ancestry]) & (status == 0)] = np.nan
    genotypes[rng.random(genotypes.shape) < 0.01] = -1
    covariates = pd.DataFrame({"ancestry": np.array(list("abc"))[ancestry], "age": age, "sex": sex})
    return genotypes.T, status, covariates, truth
