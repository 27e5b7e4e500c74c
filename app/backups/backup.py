"""Backup, restore and verification, while the server runs.

A backup is itself a data folder, with an SQLite database whichever kind the site uses.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Engine, Integer, delete, func, select, text
from sqlalchemy.exc import DatabaseError

from app.site import Site
from app.store.database import open_database
from app.store.files import DATABASE, DataFolder
from app.store.tables import Base, Case, Image, Lock, User
from ml.bundles import file_digest
from ml.errors import InputError
from ml.progress import progress


def back_up(site: Site, target: Path) -> int:
    """Returns the number of cases. The database gets its name last, so a backup that has one is whole."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is not empty. Back up into a new folder.")
    folder = DataFolder(target)
    copy = open_database(f"sqlite:///{folder.root / 'unfinished.sqlite'}")
    _copy_rows(site.engine, copy)
    with copy.begin() as connection:
        for case_id, digest in progress(
            connection.execute(select(Image.case_id, Image.digest)).all(), "Copying images"
        ):
            try:
                _copy_original(site.folder, folder, digest)
            except FileNotFoundError:
                with site.session() as db:
                    if db.get(Case, case_id):
                        raise InputError(f"An image of case {case_id} is missing. Run `mammolens verify`.") from None
                connection.execute(delete(Case).filter_by(id=case_id))  # It was deleted during the backup.
        count = connection.scalar(select(func.count()).select_from(Case))
    copy.dispose()
    (folder.root / "unfinished.sqlite").rename(folder.root / DATABASE)
    return count or 0


def restore(source: Path, site: Site) -> None:
    if not (source / DATABASE).is_file():
        raise InputError(f"{source} is not a finished backup: it has no {DATABASE}.")
    with site.session() as db:
        if db.scalar(select(User.id).limit(1)) or db.scalar(select(Case.id).limit(1)):
            raise InputError("This site already holds accounts or cases. Restore into a new data folder or database.")
    with site.folder.workspace() as workspace:
        # Opening a database migrates it, and the backup must stay as it is.
        copy = open_database(f"sqlite:///{shutil.copy(source / DATABASE, workspace / DATABASE)}")
        backup = DataFolder(source, create=False)
        if problem := next(problems(copy, backup), None):
            raise InputError(f"The backup is damaged, and nothing was restored. {problem}")
        with copy.connect() as connection:
            for digest in progress(connection.scalars(select(Image.digest).distinct()).all(), "Copying images"):
                _copy_original(backup, site.folder, digest)
        _copy_rows(copy, site.engine)
        copy.dispose()


def problems(engine: Engine, folder: DataFolder) -> Iterator[str]:
    """Checks the database, and every original against its hash."""
    with engine.connect() as connection:
        try:
            if engine.dialect.name == "sqlite" and connection.scalar(text("PRAGMA integrity_check")) != "ok":
                yield "The database fails SQLite's integrity check."
            images = connection.execute(select(Image.id, Image.case_id, Image.digest)).all()
        except DatabaseError:
            yield "The database can't be read."
            return
        for number, case_id, digest in progress(images, "Checking images"):
            path = folder.original(digest)
            if not path.is_file():
                if connection.scalar(select(Image.id).filter_by(id=number)):
                    yield f"Case {case_id}: {path} is missing."
            elif file_digest(path) != digest:
                yield f"Case {case_id}: {path} does not match its hash."


def _copy_original(source: DataFolder, target: DataFolder, digest: str) -> None:
    staged = target.scratch / digest
    with source.original(digest).open("rb") as original, staged.open("wb") as file:
        shutil.copyfileobj(original, file)
        file.flush()
        os.fsync(file.fileno())
    target.keep(staged, digest)


def _copy_rows(source: Engine, target: Engine) -> None:
    with source.connect() as reading, target.begin() as writing:
        snapshot = "BEGIN" if source.dialect.name == "sqlite" else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        reading.exec_driver_sql(snapshot)
        writing.execute(delete(Lock))
        for table in Base.metadata.sorted_tables:
            for rows in reading.execute(select(table).execution_options(yield_per=200)).mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in rows])
            if target.dialect.name == "postgresql" and "id" in table.c and isinstance(table.c.id.type, Integer):
                writing.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
                )
