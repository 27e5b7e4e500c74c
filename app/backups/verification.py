"""Checking a site or a backup."""

from collections.abc import Iterator

from sqlalchemy import Engine, select, text
from sqlalchemy.exc import DatabaseError

from app.cases import custody
from app.site import Site
from app.store.database import take_turn
from app.store.files import DataFolder
from app.store.tables import Image
from ml.errors import InputError
from ml.progress import progress


def originals(engine: Engine) -> dict[str, list[str]]:
    """The cases that hold each original. Raises InputError if the database itself is damaged."""
    found: dict[str, list[str]] = {}
    try:
        with engine.connect() as connection:
            if engine.dialect.name == "sqlite" and connection.scalar(text("PRAGMA integrity_check")) != "ok":
                raise InputError("The database fails SQLite's integrity check.")
            for digest, case_id in connection.execute(select(Image.digest, Image.case_id).order_by(Image.id)):
                found.setdefault(digest, []).append(case_id)
    except DatabaseError as error:
        raise InputError(f"The database can't be read: {error.orig}.") from error
    return found


def describe(folder: DataFolder, digest: str, cases: list[str], fault: str) -> str:
    return f"Case {', '.join(cases)}: {folder.original(digest)} {fault}."


def problems(site: Site) -> Iterator[str]:
    """Checks the database, every original against its hash, and that there is no other."""
    held = originals(site.engine)
    with site.session() as db:
        for digest in progress(list(held), "Checking images"):
            if (fault := site.folder.fault(digest)) and not custody.unused(db, [digest]):
                yield describe(site.folder, digest, held[digest], fault)
    for digest in strays(site):
        yield f"{site.folder.original(digest)} belongs to no case. `verify --remove-strays` deletes it."


def strays(site: Site) -> list[str]:
    with site.session() as db:
        if not (found := site.folder.stored_digests() - set(db.scalars(select(Image.digest)))):
            return []
        take_turn(db)  # An upload may be about to commit one.
        return [digest for digest in custody.unused(db, sorted(found)) if site.folder.original(digest).exists()]
