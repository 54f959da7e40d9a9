"""Lists of samples or markers: files that may have one column and no header, or sequences."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gwasieve.errors import InputError
from gwasieve.io.arrays import as_text, strings, to_mask
from gwasieve.io.cell_index import tidy_names
from gwasieve.io.cohort import Samples
from gwasieve.io.columnar import MemoryTable
from gwasieve.io.delimited import DelimitedTable
from gwasieve.io.header import Header, HeaderRule
from gwasieve.io.matching import find_id_columns, is_id_name, match_rows, plain_name
from gwasieve.io.slabs import DELIMITERS, split_records
from gwasieve.io.sources import COMPRESSIONS, open_table
from gwasieve.io.table import Table, listing, refusing_damage

_MARKER_NAMES = ("marker", "markername", "markerid", "snp", "snpid", "variant", "variantid", "id", "rsid")
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".pq", ".arrow", ".feather")
_PLINK_WIDTH = 6  # of a .fam or .bim


class _ListText(DelimitedTable):
    """Delimited text that may also be empty or have a single column."""

    def _find_delimiter(self, head: bytes, rule: HeaderRule) -> tuple[str, Header]:
        splits = {
            delimiter: [row for row in split_records(head, delimiter, 1) if not row.is_blank and not row.is_comment]
            for delimiter in DELIMITERS
        }
        if any(2 * sum(row.filled > 1 for row in rows) > len(rows) for rows in splits.values()):
            delimiter, header = super()._find_delimiter(head, rule)
            # Sorting a list, or joining two, leaves the header among the rows, where it merely matches nothing.
            lines = [row.line for row in splits[delimiter] if row.filled == len(header.names)]
            if len([line for line in lines if line < header.data_line]) > 1:
                header = replace(header, data_line=lines[0])
            return delimiter, header
        # A sheet with stray empty cells is saved with delimiters at the ends of its lines.
        delimiter = next((each for each in ";," if f"{each}\n".encode() in head), "\t")
        for row in splits[delimiter][:1]:
            if rule.is_key(name := row.fields[0].strip()):
                return delimiter, Header((name,), row.line + 1, has_key=True)
        return delimiter, Header(tuple(rule.implied_names([""]) or ()), 1, has_key=False)


def _open_list(source: Any, option: str, is_key: Callable[[str], bool], names: Callable[[int], list[str]]) -> Table:
    """`names` are those of a list that has so many columns and no header."""
    origin, rule = f"the list for {option}", HeaderRule(is_key, lambda fields: names(len(fields)))
    if isinstance(source, str | os.PathLike):
        if (path := Path(source)).is_file() and path.suffix.lower() not in _NOT_TEXT:
            with refusing_damage(str(path)), path.open("rb") as file:
                start = file.read(4)
            return _ListText(path, COMPRESSIONS.get(start[:2], COMPRESSIONS.get(start)), rule)
    elif not isinstance(source, Mapping) and not hasattr(source, "columns"):
        if not isinstance(source, Iterable) or isinstance(source, bytes):
            raise InputError(f"{option} cannot be of type {type(source).__name__}. Give a file, or a list of names.")
        items = source.to_pylist() if hasattr(source, "to_pylist") else list(source)
        rows = [item if isinstance(item, tuple | list | np.ndarray) else [item] for item in items]
        if len(set(map(len, rows))) > 1:
            raise InputError(f"{origin} has entries of different lengths. Give all of them in the same form.")
        columns: Sequence[Any] = list(zip(*rows, strict=True)) or [()]
        return MemoryTable(dict(zip(names(len(columns)), columns, strict=True)), origin)
    return open_table(source, rule, origin)


def listed_samples(source: Any, option: str, samples: Samples, id_column: str | None) -> NDArray[np.bool_]:
    """Which of `samples` a list names. Without a header it holds IID, or FID, IID and anything else, as in PLINK."""

    def names(width: int) -> list[str]:
        return ["IID"] if width == 1 else ["FID", "IID", *map(str, range(3, width + 1))]

    table = _open_list(source, option, lambda name: is_id_name(name, id_column), names)
    columns = find_id_columns(table, id_column if plain_name(id_column or "") in map(plain_name, table.names) else None)
    listed = np.zeros(len(samples), np.bool_)
    batches = list(table.map(columns.positions, lambda batch: (columns.read(batch), batch.lines)))
    if not any(pc.max(pc.binary_length(ids["individual"])).as_py() for ids, _ in batches):
        return listed
    ids, lines = pa.concat_tables(ids for ids, _ in batches), np.concatenate([lines for _, lines in batches])
    if list(table.names) == names(len(table.names)) and columns.family is not None:
        _refuse_ids_as_families(table, ids, samples)
    matches = match_rows(table, columns, ids, lines, samples)
    listed[matches[matches >= 0]] = True
    return listed


def _refuse_ids_as_families(table: Table, ids: pa.Table, samples: Samples) -> None:
    """IDs typed along a line, or followed by a status, must not be taken for FID and IID."""
    families = ids["family"].combine_chunks()
    real = samples.family if samples.family is not None and not samples.family.equals(samples.individual) else None
    is_sample = to_mask(pc.is_in(families, value_set=samples.individual))
    is_family = to_mask(pc.is_in(families, value_set=pa.concat_arrays([strings(["0"]), real or strings([])])))
    is_repeat = to_mask(pc.equal(families, ids["individual"].combine_chunks()))
    if 2 * np.count_nonzero(is_sample & ~is_family & ~is_repeat) > len(families):
        raise InputError(
            f"{table.origin}: the first two columns are read as FID and IID, but the first holds IIDs, such as "
            f'"{families[0]}". Give one sample a line, or add a header that names the column IID.'
        )


def listed_markers(source: Any, option: str) -> tuple[str, pa.StringArray]:
    """A list's origin and its distinct names. Without a header, every field is one, except in a .bim."""
    is_bim = isinstance(source, str | os.PathLike) and ".bim" in Path(source).suffixes

    def names(width: int) -> list[str]:
        return ["", "marker", "", "", "", ""] if is_bim and width == _PLINK_WIDTH else list(map(str, range(width)))

    table = _open_list(source, option, lambda name: plain_name(name) in _MARKER_NAMES, names)
    plain = [plain_name(name) for name in table.names]
    columns = [plain.index(name) for name in _MARKER_NAMES if name in plain][:1]
    if not columns and len(plain) > 1 and plain != names(len(plain)):
        raise InputError(f"{table.origin} has no column marker, SNP or ID; it has {listing(table.names)}. Rename one.")
    columns = columns or list(range(len(plain)))
    batches = table.map(columns, lambda batch: [as_text(batch.column(column)) for column in columns])
    found = tidy_names(pa.concat_arrays([strings([]), *(each for batch in batches for each in batch)]))
    return table.origin, found.filter(pc.match_substring_regex(found, "^[^#]")).unique()
