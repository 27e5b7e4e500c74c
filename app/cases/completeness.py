"""Whether every view that was sent has a score, and the files that may have been views."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from sqlalchemy import ColumnElement, delete, exists
from sqlalchemy.orm import Session

from app.cases import history
from app.store.database import take_turn
from app.store.tables import Case, Image, LostFile, Result, User

STANDARD_VIEWS = {(side, view) for side in "RL" for view in ("CC", "MLO")}
UNNAMED = "A file that was uploaded with this study and others could not be read. It may be one of this study's views."

UNSCORED = ~Image.superseded & ~exists().where(Result.image_id == Image.id).correlate(Image)
GAVE_UP = UNSCORED & (Image.status == "failed")


def lacks(views: ColumnElement[bool]) -> ColumnElement[bool]:
    """For a query over cases: whether it has a lost file, or such a view."""
    lost = exists().where(LostFile.case_id == Case.id).correlate(Case)
    return lost | exists().where(Image.case_id == Case.id, views).correlate(Case)


def note_lost(db: Session, cases: Sequence[Case], files: Iterable[tuple[str, str]]) -> None:
    """Each is a name and an error. With several cases, the name may be another patient's, so it is not kept."""
    # A disc often gives its files one name, each in its own folder, so they are counted.
    noted = Counter(file.name_digest for case in cases for file in case.lost_files)
    for name, error in files:
        key, message = secrets.token_hex(8), error if len(cases) == 1 else UNNAMED
        for case in cases:
            digest = _digest(case, name)
            noted[digest] -= 1
            if noted[digest] < 0:
                db.add(LostFile(case_id=case.id, key=key, name_digest=digest, message=message))


def note_arrival(db: Session, image: Image) -> None:
    """A late view is a lost file if it has its name, or if it is the one standard view that was lacking."""
    case = image.case
    found = [file for file in case.lost_files if file.name_digest == _digest(case, image.name)]
    others = {(other.side, other.view) for other in case.images if other is not image}
    if not found and len(case.lost_files) == 1 and STANDARD_VIEWS - others == {(image.side, image.view)}:
        found = case.lost_files
    for file in found[:1]:
        case.skipped = [message for message in case.skipped if message != file.message]
        db.execute(delete(LostFile).filter_by(key=file.key))
    db.expire(case, ["lost_files"])


def dismiss_lost(db: Session, case: Case, reader: User) -> None:
    take_turn(db)
    db.execute(delete(LostFile).filter_by(case_id=case.id))
    text = "Said that the files which could not be read are not views of this study"
    history.note(db, case, reader, "lost", text, "dismissed a lost file")


def _digest(case: Case, name: str) -> str:
    return hashlib.sha256(f"{case.id} {PurePosixPath(name).name}".encode()).hexdigest()[:16]
