"""The data folder: originals, kept untouched under their SHA-256, and a cache that can be deleted."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from ml.bundles import file_digest
from ml.errors import InputError

DATABASE = "mammolens.sqlite"
STALE_SECONDS = 3600


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.originals, self.cache, self.pictures, self.scratch = (
            self.root / name for name in ("originals", "cache", "atlas-pictures", "scratch")
        )

    def make_root(self) -> None:
        # Both are swept, so they must not be someone else's.
        if (self.cache.exists() or self.scratch.exists()) and not self.originals.exists():
            raise InputError(
                f"{self.root} holds other files under cache or scratch. Choose a folder for MammoLens alone."
            )
        try:
            self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
            if self.root.stat().st_mode & 0o077:
                self.root.chmod(0o700)
        except OSError as error:
            raise InputError(f"{self.root} can't be used as the data folder: {error.strerror}.") from error

    def make(self) -> None:
        self.make_root()
        for folder in (self.originals, self.cache, self.pictures, self.scratch):
            folder.mkdir(exist_ok=True, mode=0o700)

    def stored_digests(self) -> set[str]:
        return {path.name for path in self.originals.glob("*/*")}

    def fault(self, digest: str) -> str:
        """What is wrong with an original; empty if it is sound."""
        try:
            return "" if file_digest(self.original(digest)) == digest else "does not match its hash"
        except FileNotFoundError:
            return "is missing"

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
        self.original(digest).unlink(missing_ok=True)
        self.uncache(digest)

    def uncache(self, digest: str) -> None:
        for path in self.cache.glob(f"{digest}.*"):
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
        """A folder that is locked while in use, so that any process can tell when its owner has died."""
        folder = self.scratch / secrets.token_hex(8)
        with self._holding(folder):
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def abandoned(self) -> Iterator[Path]:
        """Each workspace that a crash left. It is removed once the caller has dealt with it."""
        for folder in [path for path in self.scratch.iterdir() if path.is_dir()]:
            with suppress(Timeout), self._holding(folder, blocking=False):
                yield folder
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _holding(self, folder: Path, *, blocking: bool = True) -> Iterator[None]:
        path = folder.with_name(f"{folder.name}.lock")
        with FileLock(path, blocking=blocking, thread_local=False):
            try:
                yield
            finally:
                with suppress(OSError):
                    path.unlink()

    def sweep(self, cache_bytes: float) -> None:
        """Remove old loose files from scratch, and the least recently used cache beyond its size."""
        for path in self.scratch.iterdir():
            with suppress(OSError):
                in_use = path.is_dir() or path.with_suffix("").is_dir()
                if not in_use and path.stat().st_mtime < time.time() - STALE_SECONDS:
                    path.unlink()
        with suppress(OSError):
            for status, path in sorted(
                ((path.stat(), path) for path in self.cache.iterdir()), key=lambda x: -x[0].st_mtime
            ):
                if (cache_bytes := cache_bytes - status.st_size) < 0:
                    path.unlink()
