"""A case's history: every change keeps the old value, its author and its date."""

from datetime import datetime

from sqlalchemy.orm import Session

from app.access import audit
from app.errors import Conflict
from app.store.case_view import CaseView, Stage
from app.store.tables import Case, Change, User

TELLS_THE_TRUTH = ("truth", "atlas")


def note(db: Session, case: Case, actor: User | str, subject: str, text: str, action: str = "") -> None:
    """`text` may name the patient. `action` goes to the audit log, and must not."""
    name, author_id = (actor, None) if isinstance(actor, str) else (actor.name, actor.id)
    db.add(Change(case_id=case.id, actor=name, author_id=author_id, subject=subject, text=text))
    if action:
        audit.record(db, actor, action, case.id)
    db.flush()
    db.expire(case, ["changes"])


def version(case: Case, *subjects: str) -> int:
    """How often these have been changed. A form carries it, so that a stale one can be refused."""
    return sum(change.subject in subjects for change in case.changes)


def check_current(based_on: int, current: int, what: str) -> None:
    if based_on != current:
        raise Conflict(f"{what} was changed after this page was opened, so nothing was saved. Reload, then try again.")


def lines(case: Case, seen: CaseView) -> list[tuple[datetime, str, str]]:
    """When, who and what, latest first, for all that this reader may know of."""
    found = [
        (change.at, change.actor, change.text)
        for change in case.changes
        if seen.stage == Stage.TRUTH or not change.subject.startswith(TELLS_THE_TRUTH)
    ]
    for read in seen.reads:
        if read.final:
            found.append((read.saved, read.author, f"{read.title} {'signed' if read.signed else 'saved'}"))
    return sorted(found, reverse=True)
