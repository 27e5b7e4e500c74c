"""Backing up, while the server runs. A backup is itself a data folder, with an SQLite database."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine, delete, func, select

from app.access import audit
from app.backups.copying import copy_original, copy_rows
from app.backups.verification import describe, originals
from app.cases import custody
from app.site import Site
from app.store.database import NoDatabase, open_database
from app.store.files import DATABASE, DataFolder
from app.store.tables import AuditEvent, Case, User
from ml.errors import InputError
from ml.progress import progress

UNFINISHED = "unfinished.sqlite"


@dataclass(frozen=True, slots=True)
class Copied:
    cases: int
    originals: int
    """How many had to be copied."""
    problems: list[str]


def back_up(site: Site, target: Path, actor: str) -> Copied:
    """The database takes its name last, so an earlier backup in the folder stays whole until this one is."""
    folder = DataFolder(target)
    _check_target(site, folder)
    folder.make_root()
    for path in folder.root.glob(f"{UNFINISHED}?*"):
        path.unlink()
    (folder.root / UNFINISHED).write_bytes(b"")
    folder.make()
    list(folder.abandoned())
    copy = open_database(f"sqlite:///{folder.root / UNFINISHED}", create=True)
    copy_rows(site.engine, copy)
    done = _copy_originals(site, folder, copy)
    held = originals(copy)
    copy.dispose()
    for path in folder.root.glob(f"{DATABASE}-*"):  # They belong to the earlier database.
        path.unlink()
    (folder.root / UNFINISHED).replace(folder.root / DATABASE)
    for digest in folder.stored_digests() - set(held):
        folder.forget(digest)
    with site.session() as db, site.room.if_possible(db):
        audit.record(db, actor, f"backed up {done.cases} cases, with {len(done.problems)} problems")
    return done


@contextmanager
def opened(backup: DataFolder, scratch: Path) -> Iterator[Engine]:
    """A copy of a backup's database, since opening one migrates it, and the backup must stay as it is."""
    source = backup.root / DATABASE
    if not source.is_file():
        raise InputError(f"{backup.root} is not a finished backup: it has no {DATABASE}.")
    if not source.stat().st_size:
        raise InputError(f"The backup is damaged: {source} is empty (0 bytes).")
    for path in (source, *backup.root.glob(f"{DATABASE}-wal")):
        shutil.copyfile(path, scratch / path.name)
    try:
        engine = open_database(f"sqlite:///{scratch / DATABASE}", create=False)
    except NoDatabase as error:
        raise InputError(f"The backup is damaged. {error}") from error
    try:
        yield engine
    finally:
        engine.dispose()


def _check_target(site: Site, folder: DataFolder) -> None:
    """It must be empty, or hold nothing but this site's past."""
    root = folder.root
    if not root.exists() or (root.is_dir() and not any(root.iterdir())):
        return
    if root.resolve() == site.folder.root.resolve():
        raise InputError(f"{root} is the site's own data folder. Back up into another.")
    if not (root / DATABASE).exists():
        if (root / UNFINISHED).exists():
            return
        raise InputError(f"{root} is neither empty nor a backup. Back up into a new folder.")
    folder.make()
    with folder.workspace() as scratch, opened(folder, scratch) as earlier, site.session() as db:
        known = {*db.scalars(select(Case.id)), *db.scalars(select(AuditEvent.case_id).filter_by(action="deleted"))}
        with earlier.connect() as connection:
            other_cases = set(connection.scalars(select(Case.id))) - known
            other_people = set(connection.scalars(select(User.key))) - set(db.scalars(select(User.key)))
    if other_cases or other_people:
        raise InputError(f"{root} holds cases or accounts that this site does not. Back up into a new folder.")


def _copy_originals(site: Site, folder: DataFolder, copy: Engine) -> Copied:
    held, copied, problems = originals(copy), 0, []
    with copy.begin() as connection, site.session() as db:
        for digest in progress(list(held), "Copying images"):
            if folder.fault(digest):
                fault = copy_original(site.folder, folder, digest)
                copied += not fault
            else:
                fault = site.folder.fault(digest)
                fault = fault and f"{fault}, though this backup has a sound copy"
            if fault and custody.unused(db, [digest]):  # It was deleted or replaced during the backup.
                gone = set(held[digest]) - set(db.scalars(select(Case.id).where(Case.id.in_(held[digest]))))
                connection.execute(delete(Case).where(Case.id.in_(gone)))
                fault = "" if gone else "was replaced during the backup"
            if fault:
                problems.append(describe(site.folder, digest, held[digest], fault))
        return Copied(connection.scalar(select(func.count(Case.id))) or 0, copied, problems)
