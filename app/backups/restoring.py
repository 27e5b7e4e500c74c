"""Restoring a backup into an empty site."""

import tempfile
from pathlib import Path

from sqlalchemy import func, select

from app.access import audit
from app.backups.backup import Copied, opened
from app.backups.copying import copy_original, copy_rows
from app.backups.verification import describe, originals
from app.settings import Settings
from app.site import Site
from app.store.files import DataFolder
from app.store.tables import Case, User
from ml.errors import InputError
from ml.progress import progress


def restore(source: Path, settings: Settings, actor: str) -> Copied:
    """Every row, and every original that is sound. No site is made until the backup's database has been checked."""
    backup, folder = DataFolder(source), DataFolder(settings.data_dir)
    if backup.root.resolve() == folder.root.resolve():
        raise InputError(f"{source} is the data folder itself. Restore into another with --data-dir.")
    folder.make_root()
    with tempfile.TemporaryDirectory(dir=folder.root) as scratch, opened(backup, Path(scratch)) as copy:
        held = originals(copy)
        with copy.connect() as connection:
            cases = connection.scalar(select(func.count(Case.id))) or 0
            if not (cases or connection.scalar(select(User.id).limit(1))):
                raise InputError(f"The backup in {source} holds no account and no case, so nothing was restored.")
        site = Site(settings, "always")
        with site.session() as db:
            if db.scalar(select(User.id).limit(1)) or db.scalar(select(Case.id).limit(1)):
                raise InputError(
                    "This site already holds accounts or cases. Restore into a new data folder or database."
                )
        problems = []
        for digest in progress(list(held), "Copying images"):
            # A site that lost only its database still has its own originals.
            if folder.fault(digest) and (fault := copy_original(backup, folder, digest)):
                problems.append(describe(backup, digest, held[digest], fault))
        copy_rows(copy, site.engine)
    with site.session.begin() as db:
        audit.record(db, actor, f"restored {cases} cases, with {len(problems)} problems")
    site.engine.dispose()
    return Copied(cases, len(held) - len(problems), problems)
