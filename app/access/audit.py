"""Who viewed, changed, exported or deleted which case, and who was refused."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.store.columns import now
from app.store.database import take_turn
from app.store.tables import AuditEvent, User

PAGE = 100
VISIT = timedelta(minutes=30)


def record(db: Session, actor: User | str, action: str, case_id: str = "") -> None:
    db.add(AuditEvent(actor=_name(actor), action=action, case_id=case_id))


def record_visit(db: Session, actor: User | str, action: str, case_id: str = "") -> None:
    """Once a visit, however many requests a page or a script makes."""
    same = select(AuditEvent.id).filter_by(case_id=case_id, actor=_name(actor), action=action)
    recent = same.where(AuditEvent.at > now() - VISIT).limit(1)
    if not db.scalar(recent):
        take_turn(db, reread=False)  # A page's first requests come together.
        if not db.scalar(recent):
            record(db, actor, action, case_id)


def events(db: Session, page: int, case_id: str = "") -> Sequence[AuditEvent]:
    query = select(AuditEvent).filter_by(case_id=case_id) if case_id else select(AuditEvent)
    return db.scalars(query.order_by(AuditEvent.id.desc()).offset((page - 1) * PAGE).limit(PAGE)).all()


def _name(actor: User | str) -> str:
    return actor if isinstance(actor, str) else actor.name
