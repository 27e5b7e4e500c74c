"""An image that was sent again with another side, view or patient. A reader decides which is right."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.cases import history, scoring, summary
from app.cases.changes import view_subject
from app.errors import Conflict
from app.site import Site
from app.store.database import take_turn
from app.store.tables import Case, Correction, Image, User
from app.wording import listed
from ml.images.mammogram import Header


def propose(db: Session, image: Image, header: Header, dicom_name: str, sender: User | str) -> str:
    """Returns what differs, which is empty for a mere copy."""
    if header == image.header or not (text := _differences(image, header)):
        return ""
    db.execute(delete(Correction).filter_by(image_id=image.id))
    db.add(Correction(case_id=image.case_id, image_id=image.id, header=header, dicom_name=dicom_name))
    history.note(db, image.case, sender, "correction", f"Sent {image.label} again {text}", "sent a correction")
    return text


def words(correction: Correction) -> str:
    image = correction.image
    return f"{image.label} was sent again {_differences(image, correction.header) or 'as it now stands'}."


def decide(site: Site, db: Session, case: Case, correction_id: int, reader: User, *, accepted: bool) -> None:
    take_turn(db)
    if (correction := next((one for one in case.corrections if one.id == correction_id), None)) is None:
        raise Conflict("That correction has been decided or replaced. Reload the page.")
    image, header, text = correction.image, correction.header, words(correction)
    if accepted:
        image.side, image.view = header.side or image.side, header.view or image.view
        if _other_patient(case, header):
            case.patient_name, case.patient_id, case.issuer = header.patient_name, header.patient_id, header.issuer
            case.corrected_name = correction.dicom_name
    decision = "applied" if accepted else "dismissed"
    history.note(db, case, reader, view_subject(image), f"{text} That was {decision}", f"{decision} a correction")
    db.delete(correction)
    scoring.store(site.bundle, db, case)
    summary.refresh(db, case)
    for other in case.corrections:  # A patient's new name comes with each view, and is applied once.
        if not _differences(other.image, other.header):
            db.delete(other)


def _other_patient(case: Case, header: Header) -> bool:
    """Only a DICOM study's patient comes from its files."""
    stated = header.patient_name, header.patient_id, header.issuer
    return bool(case.study_uid) and any(stated) and stated != (case.patient_name, case.patient_id, case.issuer)


def _differences(image: Image, header: Header) -> str:
    case, parts = image.case, []
    side, view = header.side or image.side, header.view or image.view
    if (side, view) != (image.side, image.view):
        parts.append(f"as {side} {view}".strip())
    if _other_patient(case, header):
        now = listed(header.patient_name, header.patient_id, header.issuer)
        parts.append(f"for the patient {now}, in place of {listed(case.patient_name, case.patient_id, case.issuer)}")
    return " and ".join(parts)
