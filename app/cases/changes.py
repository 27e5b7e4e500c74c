"""Changes to a case as a whole."""

from collections.abc import Iterable, Sequence
from datetime import date

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.access import audit
from app.cases.results import breasts, current_results
from app.errors import Conflict, Forbidden
from app.jobs import queue
from app.site import Site
from app.store.database import take_turn
from app.store.tables import Case, Image, User


def refresh(db: Session, case: Case) -> None:
    """Bring the case's status, score and search text into line with its images."""
    db.flush()
    db.expire_all()
    statuses = {image.status for image in case.views}
    if statuses & {"queued", "running"}:
        case.status = "queued" if statuses == {"queued"} else "running"
    else:
        case.status = "done" if "done" in statuses else "failed"
    sideless = [results[0].score for image in case.views if not image.side and (results := current_results(image))]
    case.score = max([*(breast.score for breast in breasts(case)), *sideless], default=None)
    words = [
        case.title,
        case.patient_name,
        case.patient_id,
        case.study_date,
        case.id,
        *(image.name for image in case.images),
    ]
    case.search_text = "\n".join(words).casefold()


def other_studies(db: Session, case: Case) -> Sequence[Case]:
    """The same patient's, latest first. A case that is held is linked to no one."""
    if not case.patient_id or case.held:
        return []
    same = select(Case).filter_by(patient_id=case.patient_id, issuer=case.issuer, held="").where(Case.id != case.id)
    return db.scalars(same.order_by(Case.study_date.desc(), Case.created.desc()).limit(20)).all()


def describe(db: Session, case: Case, reader: User, *, title: str, patient_id: str, study_date: date | None) -> None:
    """Name a study of plain images, which carry no identifiers of their own."""
    if case.study_uid or case.teaching_set:
        raise Conflict("This study's details come from its files, and can't be changed here.")
    case.title, case.patient_id, case.study_date = title, patient_id, study_date.isoformat() if study_date else ""
    _changed(db, case, reader, "changed its details")


def correct_view(db: Session, image: Image, reader: User, side: str, view: str) -> None:
    take_turn(db)
    image.side, image.view = side, view
    _changed(db, image.case, reader, "corrected a side or view")


def release(db: Session, case: Case, reader: User) -> None:
    case.held = ""
    _changed(db, case, reader, "kept it as a separate case")


def analyse_again(db: Session, case: Case, reader: User) -> None:
    take_turn(db)
    if case.pending:
        raise Conflict("This case is still being analysed.")
    for image in case.views:
        image.status, image.error = "queued", ""
        queue.add(db, "score", image, hurried=True)
    _changed(db, case, reader, "analysed it again")


def may_delete(case: Case, reader: User) -> bool:
    """An uploader may take back a case that holds no signed read and no one else's work."""
    authors = {roi.author_id for image in case.images for roi in image.rois} | {read.author_id for read in case.reads}
    alone = authors <= {reader.id} and not any(read.signed for read in case.reads)
    return reader.admin or (case.uploader_id == reader.id and alone)


def remove(site: Site, db: Session, case: Case, reader: User) -> None:
    take_turn(db)
    if not may_delete(case, reader):
        raise Forbidden(
            "Only an administrator can delete a case that is signed, or that holds someone else's upload or work."
        )
    digests = [image.digest for image in case.images]
    audit.record(db, reader, "deleted", case.id)
    db.execute(delete(Case).filter_by(id=case.id))
    db.commit()
    forget_unused(site, db, digests)


def forget_unused(site: Site, db: Session, digests: Iterable[str]) -> None:
    """Delete the files that no case holds any more."""
    take_turn(db)
    for digest in digests:
        if db.scalar(select(Image.id).filter_by(digest=digest).limit(1)) is None:
            site.folder.forget(digest)
    db.commit()


def _changed(db: Session, case: Case, reader: User, action: str) -> None:
    audit.record(db, reader, action, case.id)
    refresh(db, case)
