"""What a reader does with findings: accepts or rejects them, and asks about other spots."""

import numpy as np
from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.access import audit
from app.errors import Conflict
from app.jobs import queue
from app.review.view import case_view, find_mark, view_output
from app.store.database import take_turn
from app.store.tables import FindingRow, Image, User, Verdict
from ml.errors import InputError

MAX_QUESTIONS = 50


def judge(db: Session, row: FindingRow, reader: User, accepted: bool | None) -> None:
    take_turn(db)
    case = case_view(db, row.image.case, reader)
    find_mark(case, row.id)
    if any(read.signed and read.signed >= row.result.created for read in case.own_reads):
        raise Conflict("Your read is signed. Record a change of mind in an addendum.")
    db.execute(delete(Verdict).filter_by(finding_id=row.id, reader_id=reader.id))
    if accepted is not None:
        db.add(Verdict(finding_id=row.id, reader_id=reader.id, accepted=accepted))
    audit.record(db, reader, "judged a finding", case.id)


def ask(db: Session, image: Image, reader: User, points: list[tuple[float, float]]) -> FindingRow:
    """Queue "Explain here" for one point or an outline, ahead of all other work."""
    output = view_output(db, image, reader)
    if len(output.spots) >= MAX_QUESTIONS:
        raise InputError(f"A reader can keep {MAX_QUESTIONS} spots on one view. Remove some first.")
    row = FindingRow(
        result_id=output.result_ids[0],
        image=image,
        data=None,
        placed_by=output.bundle,
        asker_id=reader.id,
        asked=np.clip(points, 0, image.size).tolist(),
    )
    db.add(row)
    queue.add(db, "question", image, row)
    db.flush()
    return row


def withdraw(db: Session, row: FindingRow, reader: User) -> None:
    if not find_mark(case_view(db, row.image.case, reader), row.id).asked:
        raise Conflict("The model's own findings can be rejected, but not removed.")
    row.withdrawn = True
