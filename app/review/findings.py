"""What a reader does with findings: accepts or rejects them, and asks about other spots."""

import numpy as np
from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.access import audit
from app.cases.results import marked_finding, view_output
from app.errors import Conflict
from app.jobs import queue
from app.store.tables import FindingRow, Image, User, Verdict
from ml.errors import InputError

MAX_QUESTIONS = 50


def judge(db: Session, row: FindingRow, reader: User, accepted: bool | None) -> None:
    marked_finding(row, reader)
    if any(read.signed and read.author_id == reader.id for read in row.image.case.reads):
        raise Conflict("Your read is signed. Record a change of mind in an addendum.")
    db.execute(delete(Verdict).filter_by(finding_id=row.id, reader_id=reader.id))
    if accepted is not None:
        db.add(Verdict(finding_id=row.id, reader_id=reader.id, accepted=accepted))
    audit.record(db, reader, "judged a finding", row.image.case_id)
    db.flush()
    db.expire(row, ["verdicts"])


def ask(db: Session, image: Image, reader: User, points: list[tuple[float, float]]) -> FindingRow:
    """Queue "Explain here" for one point or an outline, ahead of all other work."""
    view = view_output(image, reader)
    if len(view.questions) >= MAX_QUESTIONS:
        raise InputError(f"A reader can keep {MAX_QUESTIONS} spots on one view. Remove some first.")
    asked = np.clip(points, 0, image.size).tolist()
    result = view.results[0]
    row = FindingRow(result=result, image=image, placed_by=result.bundle, asker_id=reader.id, asked=asked)
    db.add(row)
    queue.add(db, "question", image, row)
    db.flush()
    return row


def withdraw(db: Session, row: FindingRow, reader: User) -> None:
    if marked_finding(row, reader).row.asker_id is None:
        raise Conflict("The model's own findings can be rejected, but not removed.")
    db.execute(delete(FindingRow).filter_by(id=row.id))
