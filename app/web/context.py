"""What routes are given: the site, a transaction, the reader and the row that the URL names."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy.orm import Session

from app.cases import disclosure
from app.errors import missing
from app.review.view import case_view
from app.site import Site
from app.store.case_view import CaseView, Stage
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


def _opened(db: Session, case: Case, reader: User) -> None:
    """Every route that names a case, or a part of one, passes here first."""
    disclosure.begin(db, reader, Case.id == case.id)
    db.commit()


def open_case(case_id: str, reader: Reader, db: Db) -> Case:
    case = fetch(db, Case, case_id, "case")
    _opened(db, case, reader)
    return case


def _image(image_id: int, reader: Reader, db: Db) -> Image:
    image = fetch(db, Image, image_id, "view")
    _opened(db, image.case, reader)
    return image


def _finding(finding_id: int, reader: Reader, db: Db) -> FindingRow:
    row = fetch(db, FindingRow, finding_id, "finding")
    if disclosure.shown(db, row.image.case, reader).image_stages[row.image_id] == Stage.UNAIDED:
        raise missing("finding")  # Any other answer would tell a blind reader that it exists.
    _opened(db, row.image.case, reader)
    return row


StoredCase = Annotated[Case, Depends(open_case)]
StoredImage = Annotated[Image, Depends(_image)]
StoredFinding = Annotated[FindingRow, Depends(_finding)]


def _seen(case: StoredCase, reader: Reader, db: Db) -> CaseView:
    return case_view(db, case, reader)


SeenCase = Annotated[CaseView, Depends(_seen)]
