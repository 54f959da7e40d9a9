"""What a scan can be told, with the checks that need no data."""

import math
import numbers
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from gwasieve.errors import InputError

MODELS = ("additive", "allelic", "dominant", "recessive")
PROCEDURES = ("bh", "by", "bonferroni", "hierarchical", "bayes")
FAMILIES = ("all", "diagnosis")
CORRECTIONS = ("empirical-bayes", "file-drawer", "flat", "conditional")
ESTIMATE = "estimate"  # as the prior probability
DEVICES = ("auto", "cpu", "gpu")
FILE_OPTIONS = (
    *("phenotypes", "events", "code_map", "rollup", "exclusions", "sex_restrictions", "covariates"),
    *("keep", "remove", "extract", "exclude"),
)
RUNNING_OPTIONS = (
    "out",
    "part",
    "scheduler",
    "dry_run",
    "device",
    "threads",
    "memory",
    "overwrite",
)  # these cannot change a result
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


@dataclass(frozen=True, kw_only=True)
class ScanOptions:
    """The keywords of `gwasieve.scan`, which are the options of `gwasieve scan`; see docs/usage.md.

    `prior`, `part` and `memory` may also be text, as on the command line.
    """

    out: str | os.PathLike[str] | None = None
    phenotypes: Any = None
    diagnoses: Sequence[str] | None = None
    coding: str | None = None
    id_column: str | None = None
    diagnosis_column: str | None = None
    control: str | None = None
    events: Any = None
    code_map: Any = None
    rollup: Any = None
    exclusions: Any = None
    sex_restrictions: Any = None
    min_code_count: int = 1
    min_certainty: float = 0.0
    bgen_effect_allele: str = "second"
    keep: Any = None
    remove: Any = None
    extract: Any = None
    exclude: Any = None
    region: Sequence[str] | None = None
    min_mac: int = 0
    min_maf: float = 0.0
    max_missing: float = 1.0
    min_cases: int = 0
    covariates: Any = None
    covariate_columns: Sequence[str] | None = None
    strata: Sequence[str] | None = None
    pcs: int = 0
    exhaustive: bool = False
    model: str = "additive"
    unadjusted: bool = False
    procedure: str = "bh"
    family: str = "all"
    level: float = 0.05
    prior: tuple[float, float] | None = None
    prior_probability: float | str = 1e-4
    correction: str = "empirical-bayes"
    by_locus: bool = False
    locus_kb: float = 250.0
    locus_r2: float = 0.1
    top: int = 1000
    all: bool = False
    part: tuple[int, int] | None = None
    scheduler: Any = None
    dry_run: bool = False
    device: str = "auto"
    threads: int | None = None
    memory: int | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        for name, choices in (
            ("model", MODELS),
            ("procedure", PROCEDURES),
            ("family", FAMILIES),
            ("correction", CORRECTIONS),
            ("device", DEVICES),
            ("bgen_effect_allele", ("first", "second")),
        ):
            self._require(name, getattr(self, name) in choices, f"Use one of {', '.join(choices)}.")
        self._check_selection()
        for name, most in (
            ("min_certainty", 1),
            ("min_maf", 0.5),
            ("max_missing", 1),
            ("locus_r2", 1),
            ("locus_kb", 1e6),
        ):
            value = getattr(self, name)
            self._require(
                name,
                isinstance(value, numbers.Real) and 0 <= float(value) <= most,
                f"Give a number from 0 to {most:,.7g}.",
            )
            self._set(name, float(value))
        for name, least in (
            ("top", 0),
            ("min_mac", 0),
            ("min_cases", 0),
            ("pcs", 0),
            ("min_code_count", 1),
            ("threads", 1),
        ):
            if (value := getattr(self, name)) is not None or name != "threads":
                self._require(
                    name,
                    isinstance(value, numbers.Integral) and int(value) >= least,
                    f"Give a whole number from {least}.",
                )
                self._set(name, int(value))
        for name in ("all", "unadjusted", "exhaustive", "by_locus"):
            self._set(name, bool(getattr(self, name)))
        for name in ("diagnoses", "region", "covariate_columns", "strata"):
            if (value := getattr(self, name)) is not None:
                self._set(name, [value] if isinstance(value, str) else list(map(str, value)))
        if self.prior is not None:
            prior = _pair(self.prior, ",", float)
            self._require(
                "prior", all(1e-6 <= x <= 1e6 for x in prior), "Give two numbers from 1e-6 to 1e6, such as 0.5,0.5."
            )
            self._set("prior", prior)
        if self.part is not None:
            part = _pair(self.part, "/", int)
            self._require("part", 1 <= part[0] <= part[1], "Give I/N, with I from 1 to N.")
            self._require("part", self.out is not None, "The shares must meet in one folder: give --out.")
            self._set("part", part)
        if self.memory is not None:
            self._set("memory", self._memory_bytes())

    def _check_selection(self) -> None:
        if isinstance(self.prior_probability, str):
            with suppress(ValueError):
                self._set("prior_probability", float(self.prior_probability))
        for name, other in (("level", ""), ("prior_probability", f", or {ESTIMATE}")):
            if (value := getattr(self, name)) != ESTIMATE or not other:
                is_share = isinstance(value, numbers.Real) and 0 < float(value) < 1
                self._require(name, is_share, f"Give a number above 0 and below 1{other}.")
                self._set(name, float(value))
        reasons = {"hierarchical": "takes each marker as a family", "bayes": "weighs all cells by one prior"}
        for option, is_given in (("--family diagnosis", self.family != "all"), ("--by-locus", self.by_locus)):
            if is_given and self.procedure in reasons:
                raise InputError(
                    f"{option} does not apply to --procedure {self.procedure}, which {reasons[self.procedure]}. "
                    "Leave it out, or choose bh, by or bonferroni."
                )
        if self.procedure == "bayes" and self.correction != "empirical-bayes":
            raise InputError(
                f"--correction {self.correction} allows for a p-value threshold, and --procedure bayes has none. "
                "Leave it out, or choose another procedure."
            )

    def _memory_bytes(self) -> int:
        match = re.fullmatch(r"(\d+\.?\d*) ?(?:([kmgt])i?)?b?", str(self.memory).strip().lower())
        size = float(match[1]) * _UNITS.get(match[2], 1) if match else 0
        self._require("memory", size >= _UNITS["m"], "Give a size with its unit, such as 8G or 500M.")
        return int(size)

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _require(self, name: str, holds: bool, remedy: str) -> None:
        if not holds:
            raise InputError(f"--{name.replace('_', '-')} cannot be {getattr(self, name)!r}. {remedy}")

    def statistical(self) -> dict[str, object]:
        """The options that can change a result, given the parsed inputs."""
        parsed = (*FILE_OPTIONS, "diagnoses", "coding", "id_column")
        chosen = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in chosen.items() if name not in (*parsed, *RUNNING_OPTIONS)}


def _pair(value: Any, separator: str, kind: type) -> tuple[Any, Any]:
    try:
        first, second = map(kind, value.split(separator) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return math.nan, math.nan
    return first, second
