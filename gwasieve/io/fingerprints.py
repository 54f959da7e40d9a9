"""Short records that tell whether an input is still the same, for resuming and for provenance."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_SAMPLED_BYTES = 1 << 16


def digest(pieces: Iterable[Any]) -> str:
    """Of some contiguous buffers."""
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece)
    return hasher.hexdigest()[:32]


def contents_of(fingerprints: Iterable[dict[str, object]]) -> list[dict[str, object]]:
    """Without the paths, because nodes may mount the same files under different names."""
    return [{name: value for name, value in each.items() if name != "path"} for each in fingerprints]


def file_fingerprint(path: Path) -> dict[str, object]:
    """Size, time of change and both ends of a file that may be too large to read just for this."""
    status = path.stat()
    with path.open("rb") as file:
        head = file.read(_SAMPLED_BYTES)
        file.seek(max(0, status.st_size - _SAMPLED_BYTES))
        ends = digest([head, file.read()])
    return {"path": str(path), "bytes": status.st_size, "modified_ns": status.st_mtime_ns, "digest": ends}
