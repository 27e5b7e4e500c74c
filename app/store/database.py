"""Opens the database and brings its schema up to date."""

import sqlite3
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Engine, create_engine, event, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from app.errors import missing
from app.resources import resource
from app.store.tables import Base, Lock
from ml.errors import InputError

WRITE_WAIT_MS = 30_000


class NoDatabase(InputError):
    """A database is missing, or holds none of our tables."""


def open_database(url: str, *, create: bool) -> Engine:
    # Parameters hold patient details, and would otherwise be quoted in errors.
    engine = create_engine(
        url, hide_parameters=True, pool_size=10, max_overflow=50, pool_pre_ping=not url.startswith("sqlite")
    )
    if engine.dialect.name == "sqlite":
        path = Path(engine.url.database or "")
        if not create and not (path.is_file() and path.stat().st_size):  # Connecting would make one.
            raise NoDatabase(f"The database {path} is {'empty (0 bytes)' if path.exists() else 'missing'}.")
        event.listen(engine, "connect", _configure_sqlite)
    try:
        _migrate(engine, create=create)
    except DatabaseError as error:
        raise InputError(f"The database can't be opened: {error.orig}") from error
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute(f"PRAGMA busy_timeout={WRITE_WAIT_MS}")
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _migrate(engine: Engine, *, create: bool) -> None:
    config = Config()
    config.set_main_option("script_location", str(resource("migrations")).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    with engine.begin() as connection:
        current = MigrationContext.configure(connection).get_current_revision()
        if current == known[0]:
            return
        if current is None and not create:
            raise NoDatabase("The database holds none of MammoLens's tables.")
        if current is not None and current not in known:
            raise InputError(
                f"The database has schema {current}, from a newer MammoLens. Upgrade MammoLens to open it."
            )
        # One transaction, one process at a time: a migration happens whole or not at all.
        connection.exec_driver_sql(
            "BEGIN IMMEDIATE" if engine.dialect.name == "sqlite" else "SELECT pg_advisory_xact_lock(1)"
        )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def take_turn(db: Session, *, reread: bool = True) -> None:
    """Wait for other writers, and hold them off until the commit. With `reread`, what was read before is stale."""
    db.execute(update(Lock).values(id=1))
    if reread:
        db.expire_all()


def insert_new(db: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """An insert that passes over each row whose key is already there."""
    insert = sqlite.insert(table) if db.get_bind().dialect.name == "sqlite" else postgresql.insert(table)
    return insert.on_conflict_do_nothing()


def fetch[Row: Base](db: Session, table: type[Row], key: int | str, what: str) -> Row:
    usable = abs(key) < 2**31 if isinstance(key, int) else "\0" not in key
    if not usable or (row := db.get(table, key)) is None:
        raise missing(what)
    return row
