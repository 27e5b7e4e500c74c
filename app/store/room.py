"""Room on the disk. Some is held back, so that readers can still read and delete once the rest is full."""

import errno
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

RESERVE_BYTES = 8 * 2**20
REMEMBERED_SECONDS = 30


def is_disk_full(error: BaseException | None) -> bool:
    if isinstance(error, OperationalError):
        # SQLite reports a quota as a failed write.
        code = getattr(error.orig, "sqlite_errorname", "")
        return code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE") or "No space left" in str(
            error.orig
        )
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Room:
    def __init__(self, root: Path) -> None:
        self.root, self.reserve = root, root / "reserve"
        self._refused_at = float("-inf")

    @property
    def low(self) -> bool:
        """Whether new images must wait. It holds even just after the reserve has been given up."""
        return shutil.disk_usage(self.root).free < 2 * RESERVE_BYTES

    @property
    def full(self) -> bool:
        """A quota can refuse a write while the disk has room."""
        return self.low or time.monotonic() - self._refused_at < REMEMBERED_SECONDS

    def balance(self) -> None:
        """Give up the reserve when it is needed, and take it back when there is room."""
        free = shutil.disk_usage(self.root).free
        if free < RESERVE_BYTES / 2:
            self.reserve.unlink(missing_ok=True)
        elif free > 4 * RESERVE_BYTES and not self.reserve.exists():
            with suppress(OSError):
                self.reserve.write_bytes(bytes(RESERVE_BYTES))

    def note_refusal(self) -> None:
        self._refused_at = time.monotonic()

    @contextmanager
    def if_possible(self, db: Session) -> Iterator[None]:
        """Commits a write that only goes along with reading, and lets the reading go on if no byte is left for it."""
        try:
            yield
            db.commit()
        except OperationalError as error:
            if not is_disk_full(error):
                raise
            db.rollback()
            self.note_refusal()
