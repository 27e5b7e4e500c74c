"""What routes are given: the site, a transaction, the reader and the row that the URL names."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy.orm import Session

from app.site import Site
from app.store.database import fetch
from app.store.tables import Case, FindingRow, Image, User


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _reader(request: Request) -> User:
    reader: User = request.state.reader
    return reader


Here = Annotated[Site, Depends(_site)]
Reader = Annotated[User, Depends(_reader)]


def _transaction(site: Here) -> Iterator[Session]:
    with site.session() as db:
        yield db
        db.commit()


# With this scope the commit comes before the reply, so a reply never confirms what was not stored.
Db = Annotated[Session, Depends(_transaction, scope="function")]


def _case(case_id: str, db: Db) -> Case:
    return fetch(db, Case, case_id, "case")


def _image(image_id: int, db: Db) -> Image:
    return fetch(db, Image, image_id, "view")


def _finding(finding_id: int, db: Db) -> FindingRow:
    return fetch(db, FindingRow, finding_id, "finding")


StoredCase = Annotated[Case, Depends(_case)]
StoredImage = Annotated[Image, Depends(_image)]
StoredFinding = Annotated[FindingRow, Depends(_finding)]
