"""Write Arrow and Parquet files whole or not at all."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

Rows: TypeAlias = pa.Table | pa.RecordBatch


@contextmanager
def committing(path: Path) -> Iterator[pa.OSFile]:
    """A temporary file that becomes `path` if the block succeeds."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with pa.OSFile(str(temporary), "wb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def arrow_writer(path: Path, schema: pa.Schema, compression: str | None = "lz4") -> Iterator[Any]:
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with committing(path) as file, pa.ipc.new_file(file, schema, options=options) as writer:
        yield writer


def write_arrow(path: Path, batches: Iterable[Rows], compression: str | None = "lz4") -> None:
    """There must be at least one batch, and the file has one too, even if it is empty."""
    first = next(batches := iter(batches))
    with arrow_writer(path, first.schema, compression) as writer:
        for batch in chain([first], batches):
            writer.write(_one_batch(batch))


def _one_batch(rows: Rows) -> pa.RecordBatch:
    if isinstance(rows, pa.RecordBatch):
        return rows
    arrays = [pa.concat_arrays([pa.nulls(0, column.type), *column.chunks]) for column in rows.columns]
    return pa.RecordBatch.from_arrays(arrays, schema=rows.schema)


def read_arrow(path: Path, columns: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
    """With only `columns`, if any are named."""
    with pa.OSFile(str(path)) as file:
        fields = [pa.ipc.open_file(file).schema.get_field_index(name) for name in columns]
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields))
        yield from map(reader.get_batch, range(reader.num_record_batches))


def write_parquet(path: Path, batches: Iterable[Rows]) -> None:
    """There must be at least one batch. Each starts a row group."""
    first = next(batches := iter(batches))
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type) and field.name != "rank"]
    with committing(path) as file, pq.ParquetWriter(file, first.schema, use_dictionary=repetitive) as writer:
        for batch in chain([first], batches):
            writer.write(batch)
