"""Who viewed, changed, exported or deleted which case."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.store.columns import now
from app.store.tables import AuditEvent, User

PAGE = 100
REPEAT = timedelta(minutes=5)


def record(db: Session, actor: User | str, action: str, case_id: str = "") -> None:
    db.add(AuditEvent(actor=actor if isinstance(actor, str) else actor.name, action=action, case_id=case_id))


def record_view(db: Session, reader: User, case_id: str) -> None:
    """Once in a while, however often the page or a script asks."""
    same = select(AuditEvent.id).filter_by(case_id=case_id, actor=reader.name, action="viewed")
    if not db.scalar(same.where(AuditEvent.at > now() - REPEAT).limit(1)):
        record(db, reader, "viewed", case_id)


def events(db: Session, page: int, case_id: str = "") -> Sequence[AuditEvent]:
    query = select(AuditEvent).filter_by(case_id=case_id) if case_id else select(AuditEvent)
    return db.scalars(query.order_by(AuditEvent.id.desc()).offset((page - 1) * PAGE).limit(PAGE)).all()
