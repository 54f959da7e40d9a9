"""Tell which format some genotypes are in, and open them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gwasieve.io.genotype_array import GenotypeArray
from gwasieve.io.genotypes import GenotypeOptions, Genotypes
from gwasieve.io.plink import SUFFIXES, BedFile

__all__ = ["GenotypeOptions", "find_genotypes", "open_genotypes", "open_genotypes_in_memory"]


def find_genotypes(text: str) -> Path | None:
    """The main file meant by a path, a companion's path or a prefix. None if that is not genotypes."""
    path = Path(text)
    if path.suffix in SUFFIXES and path.exists():
        return path.with_suffix(".bed")
    return Path(text + ".bed") if not path.is_file() and Path(text + ".bed").is_file() else None


def open_genotypes(path: Path, options: GenotypeOptions) -> Genotypes:
    """Open and check a file that `find_genotypes` returned."""
    return BedFile(path)


def open_genotypes_in_memory(source: Any, options: GenotypeOptions) -> Genotypes | None:
    """An array, or a table laid out like a Parquet matrix. None for any other table."""
    return None if isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__") else GenotypeArray(source)
