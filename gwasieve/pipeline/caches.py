"""Keep compiled code between runs, in a folder that only this user can write."""

import hashlib
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def cache_folder() -> Path | None:
    """One for each kind of processor, since a cluster's nodes may share a home folder. None if it cannot be had."""
    processor = platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        processor += "".join(re.findall(r"(?m)^(?:flags|Features|model name)\s*:.*", file.read(8192).split("\n\n")[0]))
    try:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gwasieve"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = root.stat()
    except (OSError, RuntimeError):
        return None
    # Whoever can write compiled code there can run it as this user.
    is_private = status.st_uid == os.getuid() and not status.st_mode & 0o022
    return (
        root / hashlib.sha256(processor.encode()).hexdigest()[:12] if is_private and os.access(root, os.W_OK) else None
    )


@contextmanager
def compilation_cache() -> Iterator[None]:
    """Use that folder for JAX during a scan, unless the caller has set up a cache of their own."""
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    if jax.config.values["jax_compilation_cache_dir"] or not (folder := cache_folder()):
        yield
        return

    def apply(settings: dict[str, object]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        reset_cache()

    ours = {"jax_compilation_cache_dir": str(folder / "jax"), "jax_persistent_cache_min_compile_time_secs": 0.0}
    theirs = {name: jax.config.values[name] for name in ours}
    apply(ours)
    try:
        yield
    finally:
        apply(theirs)
