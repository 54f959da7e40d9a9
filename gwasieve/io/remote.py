"""Files in an object store, through PyArrow's file systems, with as much of `Path` as the readers use."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from gwasieve.errors import InputError

# One slash will do, because a URL that has passed through `Path` has lost the other.
_URL = re.compile(r"(s3|gs|gcs|abfss?|hdfs|viewfs):/+([^/?]+)([^?]*)(\?.*)?", re.DOTALL)


def remote(location: object) -> "Remote | None":
    """None unless it is a URL."""
    if isinstance(location, Remote):
        return location
    if not isinstance(location, str | os.PathLike) or not (match := _URL.fullmatch(os.fspath(location))):
        return None
    scheme, host, key, settings = match.groups("")
    return Remote(f"{scheme}://{host}", PurePosixPath(unquote(key) or "/"), settings)


@lru_cache
def _connect(url: str, _process: int) -> tuple[Any, str]:
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(url)


@dataclass(frozen=True, order=True)
class Remote:
    root: str = field(repr=False)  # this and the settings may hold credentials
    key: PurePosixPath
    settings: str = field(repr=False)

    def __str__(self) -> str:
        return (re.sub(r"//.*:.*@", "//", self.root) + str(self.key)).rstrip("/")

    def __truediv__(self, name: str | os.PathLike[str]) -> "Remote":
        return replace(self, key=self.key / name)

    name = property(lambda self: self.key.name)
    stem = property(lambda self: self.key.stem)
    suffix = property(lambda self: self.key.suffix)

    def with_name(self, name: str) -> "Remote":
        return replace(self, key=self.key.with_name(name))

    def relative_to(self, folder: "Remote") -> PurePosixPath:
        return self.key.relative_to(folder.key)

    def resolve(self) -> "Remote":
        return self

    absolute = resolve

    @contextmanager
    def _located(self) -> Iterator[tuple[Any, str]]:
        try:
            system, root = _connect(f"{self.root}/{self.settings}", os.getpid())
        except (OSError, pa.ArrowException) as error:  # its text may quote credentials
            raise InputError(
                f"{self}: PyArrow cannot open this file system. Check the URL, its settings and the region."
            ) from (None if self.settings or "@" in self.root else error)
        yield system, (root.rstrip("/") + str(self.key)).rstrip("/")

    def _info(self) -> Any:
        with self._located() as (system, path):
            try:
                return system.get_file_info(path)
            except OSError as error:
                raise InputError(f"{self} cannot be reached ({error}). Check the URL and the credentials.") from error

    def is_file(self) -> bool:
        return self._info().is_file

    def is_dir(self) -> bool:
        return self._info().type.name == "Directory"

    def exists(self) -> bool:
        return self._info().type.name != "NotFound"

    def stat(self) -> SimpleNamespace:
        info = self._info()
        return SimpleNamespace(st_size=info.size, st_mtime_ns=info.mtime_ns)

    def children(self, *, recursive: bool = False) -> list["Remote"]:
        from pyarrow.fs import FileSelector

        with self._located() as (system, path):
            found = system.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive))
            return [self / info.path.removeprefix(path).strip("/") for info in found]

    def rglob(self, pattern: str) -> list["Remote"]:
        return [each for each in self.children(recursive=True) if each.key.match(pattern)]

    def open_arrow(self) -> pa.NativeFile:
        with self._located() as (system, path):
            return system.open_input_file(path)

    def open(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self.open_arrow(), 1 << 16)

    def download(self, target: Path) -> None:
        """A file that is absent here is absent there afterwards."""
        target.unlink(missing_ok=True)
        if self.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            with self.open_arrow() as source, target.open("wb") as file:
                while data := source.read(1 << 24):
                    file.write(data)

    def upload(self, source: Path) -> None:
        with self._located() as (system, path):
            if system.type_name == "hdfs":
                system.create_dir(path.rpartition("/")[0])
            with source.open("rb") as file, system.open_output_stream(path, compression=None) as target:
                while data := file.read(1 << 24):
                    target.write(data)

    def remove(self) -> None:
        with self._located() as (system, path):
            if self.exists():
                (system.delete_file if self.is_file() else system.delete_dir)(path)


@contextmanager
def arrow_source(path: Path | Remote) -> Iterator[Any]:
    """What PyArrow's readers take."""
    if isinstance(path, Path):
        yield path
    else:
        with path.open_arrow() as file:
            yield file
