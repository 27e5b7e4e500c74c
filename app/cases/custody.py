"""No file outlives the last case that holds it, even through a crash."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import select
from sqlalchemy.orm import Session
from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from app.cases import disclosure
from app.site import Site
from app.store.database import take_turn
from app.store.scrubbing import empty_log, rebuild
from app.store.tables import Image

JOURNAL = "in-doubt"
LOG_PATIENCE_SECONDS = 3


@contextmanager
def accounting(site: Site, db: Session) -> Iterator[Callable[[Collection[str]], None]]:
    """Yields a function to call with originals that are about to be stored or given up.

    Whichever of them no case holds in the end are removed: here, or after a crash by `recover`. Only such a record
    ever removes an original, so opening a folder with the wrong database destroys nothing.
    """
    noted: set[str] = set()
    with site.folder.workspace() as folder:

        def note(digests: Collection[str]) -> None:
            noted.update(digests)
            with (folder / JOURNAL).open("a") as journal:
                journal.writelines(f"{digest}\n" for digest in digests)
                journal.flush()
                os.fsync(journal.fileno())

        try:
            yield note
        finally:
            db.rollback()
            forget_unused(site, db, noted)


def forget_unused(site: Site, db: Session, digests: Collection[str]) -> list[str]:
    """Delete the files that no case holds. Returns their digests."""
    if not unused(db, digests):
        return []
    take_turn(db)  # An upload may be about to commit one.
    found = unused(db, digests)
    for digest in found:
        site.folder.forget(digest)
        disclosure.forget(db, digest)
    db.commit()
    return found


def unused(db: Session, digests: Collection[str]) -> list[str]:
    return [digest for digest in digests if db.scalar(select(Image.id).filter_by(digest=digest).limit(1)) is None]


def forget_rows(site: Site) -> None:
    """If a long read, such as a backup, outlasts our patience, the next `recover` does it."""
    rebuild(site.engine, site.folder)
    Retrying(
        retry=retry_if_result(lambda emptied: not emptied),
        stop=stop_after_delay(LOG_PATIENCE_SECONDS),
        wait=wait_fixed(0.1),
        retry_error_callback=lambda _: None,
    )(empty_log, site.engine)


def recover(site: Site, *, starting: bool = False) -> None:
    """Finish the removals that a crash cut short."""
    with site.session() as db:
        for folder in site.folder.abandoned():
            if (folder / JOURNAL).exists():
                forget_unused(site, db, (folder / JOURNAL).read_text().splitlines())
        for digest in unused(db, {path.name.partition(".")[0] for path in site.folder.cache.iterdir()}):
            site.folder.uncache(digest)
    rebuild(site.engine, site.folder, starting=starting)
    empty_log(site.engine)
