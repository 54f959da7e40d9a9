"""What a follow-up returns, and how it reads in a terminal."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gwasieve.errors import InputError
from gwasieve.kernels import Bounded
from gwasieve.report.wording import printable


@dataclass(frozen=True, repr=False)
class Findings:
    values: dict[str, Any]
    tables: dict[str, pa.Table]
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        blocks = [_aligned([[name, _text(value)] for name, value in self.values.items()], [False, False])]
        for name, table in self.tables.items():
            rows = [table.column_names, *([*map(_text, row.values())] for row in table.to_pylist())]
            blocks.append(f"{name}:\n" + _aligned(rows, [not pa.types.is_string(kind) for kind in table.schema.types]))
        return "\n\n".join(filter(None, [*blocks, "\n".join(map(printable, self.notes))]))


def _text(value: Any) -> str:
    is_absent = value is None or (isinstance(value, float) and np.isnan(value))
    return "-" if is_absent else f"{value:.5g}" if isinstance(value, float) else printable(str(value))


def _aligned(rows: list[list[str]], is_number: list[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def padded(row: list[str]) -> Iterator[str]:
        for text, width, right in zip(row, widths, is_number, strict=True):
            yield text.rjust(width) if right else text.ljust(width)

    return "\n".join("  ".join(padded(row)).rstrip() for row in rows)


def interval_columns(name: str, values: Bounded | Sequence[Any]) -> dict[str, Any]:
    return dict(zip((name, "lower", "upper"), (np.ravel(np.asarray(each)) for each in values), strict=True))


def check_share(option: str, value: Any) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise InputError(f"{option} cannot be {value}. Give a number above 0 and below 1.")
