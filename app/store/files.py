"""The data folder: originals, kept untouched under their SHA-256, and a cache that can be deleted."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ml.errors import InputError

DATABASE = "mammolens.sqlite"
STALE_SECONDS = 3600


class DataFolder:
    def __init__(self, root: Path, *, create: bool = True) -> None:
        self.root = root.absolute()
        self.originals, self.cache, self.pictures, self.scratch = (
            self.root / name for name in ("originals", "cache", "atlas-pictures", "scratch")
        )
        if not create:
            return
        # Both are swept, so they must not be someone else's.
        if (self.cache.exists() or self.scratch.exists()) and not self.originals.exists():
            raise InputError(f"{root} holds other files under cache or scratch. Choose a folder for MammoLens alone.")
        try:
            for folder in (self.root, self.originals, self.cache, self.pictures, self.scratch):
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if self.root.stat().st_mode & 0o077:
                self.root.chmod(0o700)
        except OSError as error:
            raise InputError(f"{root} can't be used as the data folder: {error.strerror}.") from error

    def original(self, digest: str) -> Path:
        return self.originals / digest[:2] / digest

    def keep(self, staged: Path, digest: str) -> None:
        """Move a file that is already flushed to its place, and flush the move."""
        target = self.original(digest)
        target.parent.mkdir(exist_ok=True)
        staged.replace(target)
        if os.name == "posix":
            for folder in (target.parent, self.originals):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def forget(self, digest: str) -> None:
        for path in (self.original(digest), *self.cache.glob(f"{digest}.*")):
            path.unlink(missing_ok=True)

    @contextmanager
    def writing(self, target: Path) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all."""
        with self.workspace() as folder:
            with (folder / "file").open("wb") as file:
                yield file
            (folder / "file").replace(target)

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    def sweep(self, cache_bytes: float) -> None:
        """Remove what a crash left in scratch, and the least recently used cache beyond its size."""
        for path in sorted(self.scratch.rglob("*"), reverse=True):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - STALE_SECONDS:
                    path.rmdir() if path.is_dir() else path.unlink()
        with suppress(OSError):
            for status, path in sorted(
                ((path.stat(), path) for path in self.cache.iterdir()), key=lambda x: -x[0].st_mtime
            ):
                if (cache_bytes := cache_bytes - status.st_size) < 0:
                    path.unlink()
