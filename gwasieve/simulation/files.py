"""Writers for the files of a simulated cohort. Each works a block at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gwasieve.simulation.associations import Associations
from gwasieve.simulation.genotypes import GenotypeModel, bytes_per_marker
from gwasieve.simulation.population import COMPONENTS, Population
from gwasieve.simulation.recipe import Recipe
from gwasieve.simulation.statuses import CASE, CONTROL, EXCLUDED, Statuses

BED_MAGIC = b"\x6c\x1b\x01"
BLOCK_BYTES = 1 << 23
BLOCK_ROWS = 2048
AUTOSOMES = 22
CHROMOSOME_LENGTH = 130_000_000
ALLELE_PAIRS = [f"{effect}\t{other}" for effect in "ACGT" for other in "ACGT" if effect != other]
FAM_STATUS = {CONTROL: 1, CASE: 2, EXCLUDED: -9}


def marker_name(index: int) -> str:
    return f"marker{index}"


def diagnosis_names(count: int) -> list[str]:
    return [f"D{number:0{len(str(count))}}" for number in range(1, count + 1)]


def write_bed(
    path: Path, model: GenotypeModel, rng: np.random.Generator, progress: Callable[[int], None] | None
) -> None:
    markers = model.recipe.markers
    rows = min(BLOCK_ROWS, max(1, BLOCK_BYTES // bytes_per_marker(model.recipe.samples)))
    with path.open("wb") as file:
        file.write(BED_MAGIC)
        for start in range(0, markers, rows):
            block = model.draw(start, min(start + rows, markers), rng)
            file.write(block.data)
            if progress:
                progress(len(block))


def write_bim(path: Path, markers: int, rng: np.random.Generator) -> None:
    with path.open("w", newline="\n") as file:
        for chromosome in range(1, AUTOSOMES + 1):
            first, last = (-(-markers * boundary // AUTOSOMES) for boundary in (chromosome - 1, chromosome))
            spacing = max(1, CHROMOSOME_LENGTH // max(1, last - first))
            positions = 1 + np.arange(last - first) * spacing + rng.integers(spacing, size=last - first)
            alleles = rng.integers(len(ALLELE_PAIRS), size=last - first)
            file.writelines(
                f"{chromosome}\t{marker_name(index)}\t0\t{position}\t{ALLELE_PAIRS[pair]}\n"
                for index, position, pair in zip(range(first, last), positions, alleles, strict=True)
            )


def write_samples(fam: Path, phenotypes: Path, recipe: Recipe, statuses: Statuses, sexes: NDArray[np.int64]) -> None:
    with fam.open("w", newline="\n") as fam_file, phenotypes.open("w", newline="\n") as phenotype_file:
        phenotype_file.write("\t".join(["FID", "IID", *diagnosis_names(recipe.diagnoses)]) + "\n")
        for start in range(0, recipe.samples, BLOCK_ROWS):
            table = statuses.table(start, start + BLOCK_ROWS)
            text = np.full((len(table), 2 * recipe.diagnoses), ord("\t"), np.uint8)
            text[:, 1::2] = table + ord("0")
            for sample, (row, status) in enumerate(zip(text, table[:, 0], strict=True), start):
                identity = f"sample{sample}\tsample{sample}"
                fam_file.write(f"{identity}\t0\t0\t{sexes[sample]}\t{FAM_STATUS[status]}\n")
                phenotype_file.write(f"{identity}{row.tobytes().decode().replace(str(EXCLUDED), 'NA')}\n")


def write_covariates(path: Path, population: Population, sexes: NDArray[np.int64]) -> None:
    components = [f"PC{number}" for number in range(1, COMPONENTS + 1)]
    line = "sample%d\tsample%d\tancestry%d\t%d\t%d" + "\t%.4f" * COMPONENTS + "\n"
    rows = zip(population.ancestry + 1, population.age, sexes, population.components, strict=True)
    with path.open("w", newline="\n") as file:
        file.write("\t".join(["FID", "IID", "ancestry", "age", "sex", *components]) + "\n")
        file.writelines(line % (sample, sample, *row[:3], *row[3].tolist()) for sample, row in enumerate(rows))


def write_truth(path: Path, associations: Associations, diagnoses: int) -> None:
    names = diagnosis_names(diagnoses)
    rows = zip(associations.marker, associations.diagnosis, np.exp(associations.log_odds_ratio), strict=True)
    with path.open("w", newline="\n") as file:
        file.write("marker_index\tmarker\tdiagnosis\todds_ratio\n")
        file.writelines(
            f"{marker}\t{marker_name(marker)}\t{names[diagnosis]}\t{odds_ratio:.7g}\n"
            for marker, diagnosis, odds_ratio in rows
        )
