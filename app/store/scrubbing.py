"""Removes what SQLite keeps of deleted rows: copies in its write-ahead log, and scraps in pages that it has split."""

from contextlib import suppress

from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from app.store.database import WRITE_WAIT_MS
from app.store.files import DataFolder

LOG_WAIT_MS = 50
QUICK_BYTES = 64 * 2**20
"""A database up to this size is rebuilt at once. A larger one would hold readers up, so it waits for the next start."""
DUE = "scrub-due"


def note_deletion(engine: Engine, folder: DataFolder) -> None:
    if engine.dialect.name == "sqlite":
        (folder.root / DUE).touch()


def rebuild(engine: Engine, folder: DataFolder, *, starting: bool = False) -> None:
    """If anything was deleted since the last time. On a full disk it stays due."""
    if engine.dialect.name != "sqlite" or not (folder.root / DUE).exists():
        return
    with engine.connect() as connection, suppress(OperationalError):
        size = connection.exec_driver_sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        # Its working copy must not land in the system's temporary folder.
        if size.scalar_one() <= QUICK_BYTES:
            connection.exec_driver_sql("PRAGMA temp_store=MEMORY")
        elif starting:
            quoted = str(folder.scratch).replace("'", "''")
            connection.exec_driver_sql(f"PRAGMA temp_store_directory='{quoted}'")
        else:
            return
        connection.exec_driver_sql("VACUUM")
        (folder.root / DUE).unlink(missing_ok=True)


def empty_log(engine: Engine) -> bool:
    """Whether it succeeded. A long read can prevent it."""
    if engine.dialect.name != "sqlite":
        return True
    with engine.connect() as connection:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={LOG_WAIT_MS}")  # Writers wait for as long as it does.
        try:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={WRITE_WAIT_MS}")
