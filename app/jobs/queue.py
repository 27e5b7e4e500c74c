"""The job queue, which is a table.

A worker leases a job and keeps renewing the lease. If it dies, the lease runs out and another takes
over. A result is stored only by the holder of the latest lease, so nothing is lost or stored twice.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import delete, exists, func, insert, literal, select, update
from sqlalchemy.orm import Session

from app.store.columns import now
from app.store.database import take_turn
from app.store.tables import AtlasEntry, Case, FindingRow, Image, Job

type Stage = Literal["pixels", "question", "score", "explain", "place"]

PRIORITIES: dict[Stage, int] = {"pixels": 0, "question": 0, "score": 3, "explain": 4, "place": 5}
HURRY = 2
"""How far a job moves up when a reader opens its case: past all batch work, and no further."""
LEASE = timedelta(seconds=6)


@dataclass(frozen=True, slots=True)
class Lease:
    job_id: int
    attempt: int


def add(db: Session, stage: Stage, image: Image, finding: FindingRow | None = None, *, hurried: bool = False) -> None:
    db.add(Job(stage=stage, image=image, finding=finding, priority=PRIORITIES[stage] - HURRY * hurried))


def cancel(db: Session, stage: Stage, image: Image) -> None:
    """A worker that is already doing it will store nothing."""
    db.execute(delete(Job).filter_by(stage=stage, image_id=image.id))


def start_again(db: Session, image: Image) -> None:
    image.status, image.error = "queued", ""
    cancel(db, "score", image)
    cancel(db, "explain", image)
    add(db, "score", image, hurried=True)


def add_placings(db: Session, bundles: Collection[str]) -> None:
    """Queue each image with a finding that none of these bundles placed: the site's atlas first, then the latest."""
    take_turn(db)
    stale = (
        select(literal("place"), FindingRow.image_id, literal(PRIORITIES["place"]))
        .outerjoin(AtlasEntry)
        .where(FindingRow.placed_by.not_in(bundles))
        .where(~exists().where(Job.stage == "place", Job.image_id == FindingRow.image_id))
        .group_by(FindingRow.image_id)
        .order_by(func.count(AtlasEntry.id).desc(), FindingRow.image_id.desc())
    )
    db.execute(insert(Job).from_select(["stage", "image_id", "priority"], stale))


def holds(db: Session, stage: Stage, image: Image) -> bool:
    return db.scalar(select(Job.id).filter_by(stage=stage, image_id=image.id).limit(1)) is not None


def hurry(db: Session, case: Case) -> None:
    waiting = Job.image_id.in_(select(Image.id).filter_by(case_id=case.id)) & (Job.priority >= PRIORITIES["score"])
    if db.scalar(select(exists().where(waiting))):  # Opening a finished case only reads.
        db.execute(update(Job).where(waiting).values(priority=Job.priority - HURRY))


def claim(db: Session) -> Job | None:
    due = select(Job).where(Job.leased_until <= now()).order_by(Job.priority, Job.id).limit(1)
    if db.scalar(due) is None:  # An idle worker only reads.
        return None
    take_turn(db)
    if job := db.scalar(due):
        job.attempts, job.leased_until = job.attempts + 1, now() + LEASE
    return job


def renew(db: Session, lease: Lease) -> None:
    db.execute(update(Job).filter_by(id=lease.job_id, attempts=lease.attempt).values(leased_until=now() + LEASE))


def release(db: Session, lease: Lease) -> None:
    """Try again after the lease, without counting this attempt."""
    db.execute(update(Job).filter_by(id=lease.job_id, attempts=lease.attempt).values(attempts=lease.attempt - 1))


def finish(db: Session, lease: Lease) -> None:
    db.execute(delete(Job).filter_by(id=lease.job_id))


def still_held(db: Session, lease: Lease) -> Job | None:
    """The job, unless it was deleted or taken over. Other writers wait until the commit."""
    take_turn(db)
    return db.scalar(select(Job).filter_by(id=lease.job_id, attempts=lease.attempt))
