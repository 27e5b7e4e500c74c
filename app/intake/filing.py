"""Files staged images under cases. Images join a case only when their identifiers agree."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.access import audit
from app.cases import deletion, disclosure, history, related, summary, truth
from app.intake.sources import Source
from app.intake.staging import LeftOut, Staged, stage
from app.jobs import queue
from app.site import Site
from app.store.case_view import Stage
from app.store.database import take_turn
from app.store.tables import Case, Image, User
from ml.errors import InputError
from ml.images.decoder import Decoder
from ml.images.dicom import encoded_pixels
from ml.images.naming import study_name

REUSED_IDENTIFIER = "An image here has the identifier of one in another case, but other pixels."
TWO_PATIENTS = "Another case has this study's identifier, but another patient."


@dataclass(slots=True)
class Receipt:
    cases: list[Case] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the sender should know about files that were stored."""

    @property
    def complaint(self) -> str:
        """Why there is no case."""
        return " ".join(file.error for file in self.left_out[:5]) or "There were no files in it."


def receive(
    site: Site,
    db: Session,
    sources: Iterable[Source],
    sender: User | str,
    *,
    blind: bool = False,
    one_study: bool = False,
) -> Receipt:
    """Store what can be stored and queue it. Once this returns, it is all safely on disk."""
    with site.folder.workspace() as folder:
        staging = stage(sources, folder)
        receipt = Receipt(left_out=staging.left_out)
        plain: dict[str, Case] = {}
        new_cases: list[Case] = []
        for_disk = []
        take_turn(db)
        try:
            for file in staging.files:
                case, is_new = _place(site, db, file, plain, "" if one_study else study_name(file.name))
                if case not in db:
                    case.blind = blind or site.settings.blind
                    case.uploader_id = sender.id if isinstance(sender, User) else None
                    new_cases.append(case)
                if is_new:
                    if copies := related.holding(db, file.digest):
                        receipt.notes.append(f"{file.name} is already in another case. It is now in both.")
                    if case in new_cases and any(copy.blind for copy in copies):
                        case.blind = True  # An open copy would give a blind case's answer away.
                    for_disk.append(file.digest)
                    add_image(site, db, case, file, sender)
                else:
                    receipt.left_out.append(LeftOut(file.name, f"{file.name} is already stored.", harmless=True))
                if case not in receipt.cases:
                    receipt.cases.append(case)
            for case in receipt.cases:
                if len(receipt.cases) == 1:  # With several cases, a file's name may be another patient's.
                    case.skipped = list(dict.fromkeys([*case.skipped, *(file.error for file in receipt.left_out)]))[
                        -50:
                    ]
                summary.refresh(db, case)
                if isinstance(sender, User) and (blind or (case in new_cases and case.blind)):
                    receipt.notes += _read_blind(db, case, sender)
                audit.record(db, sender, "uploaded", case.id)
            db.commit()
        except BaseException:
            db.rollback()
            deletion.forget_unused(site, db, for_disk)
            raise
    return receipt


def _read_blind(db: Session, case: Case, reader: User) -> list[str]:
    """For this reader alone, so that a case that is already open stays open to the others."""
    disclosure.begin(db, reader, Case.id == case.id, Stage.UNAIDED)
    if Stage.UNAIDED in disclosure.shown(db, case, reader).image_stages.values():
        return []
    return [f"You have already been shown the model's output for {case.label}, so you can't read it blind."]


def add_image(site: Site, db: Session, case: Case, file: Staged, sender: User | str) -> Image:
    site.folder.keep(file.path, file.digest)
    header = file.header
    image = Image(
        case=case,
        digest=file.digest,
        instance_uid=header.instance_uid,
        name=PurePosixPath(file.name).name,
        side=header.side,
        view=header.view,
        width=file.size[0],
        height=file.size[1],
        header=header,
    )
    db.add(image)
    queue.add(db, "score", image)
    db.flush()
    db.expire(case, ["images"])
    truth.inherit(image)
    disclosure.withhold_new(db, image)
    history.note(db, case, sender, "upload", f"Added {image.label}")
    return image


def _place(site: Site, db: Session, file: Staged, plain: dict[str, Case], name: str) -> tuple[Case, bool]:
    """The case that a file belongs to, and whether the file is new to it."""
    header = file.header
    patient = {"patient_id": header.patient_id, "patient_name": header.patient_name, "issuer": header.issuer}
    held = ""
    if header.instance_uid:
        for twin in db.scalars(select(Image).filter_by(instance_uid=header.instance_uid)):
            same_study = all(
                getattr(twin.header, key) == getattr(header, key) for key in ("patient_id", "issuer", "study_uid")
            )
            if twin.digest == file.digest or (
                same_study and _same_pixels(site.folder.original(twin.digest), file.path)
            ):
                return twin.case, False
            held = REUSED_IDENTIFIER if same_study or twin.header.study_uid != header.study_uid else held
    if header.study_uid:
        siblings = db.scalars(
            select(Case).filter_by(study_uid=header.study_uid, teaching_set="").order_by(Case.created)
        ).all()
        own = [case for case in siblings if _same_patient(case, file)]
        for case in own:
            clash = any(image.instance_uid == header.instance_uid for image in case.images if image.instance_uid)
            if not clash and (case.held == REUSED_IDENTIFIER) == bool(held):
                return case, all(image.digest != file.digest for image in case.images)
        held = held or (TWO_PATIENTS if siblings and not own else "")
        case = Case(**patient, study_uid=header.study_uid, study_date=header.study_date, held=held)
        case.title = "" if header.patient_id else name or file.name
        return case, True
    key = repr((patient, header.study_date, "" if header.patient_id and header.study_date else name))
    if key not in plain:
        title = name or "/".join(PurePosixPath(file.name).parent.parts) or "Uploaded study"
        plain[key] = Case(**patient, study_date=header.study_date, title=title, held=held)
    stored = db.scalar(select(Image.id).filter_by(case_id=plain[key].id or "", digest=file.digest))
    return plain[key], stored is None


def _same_patient(case: Case, file: Staged) -> bool:
    """By what the case's first image says, which no one can have edited."""
    first, header = case.images[0].header, file.header
    names = {first.patient_name.casefold(), header.patient_name.casefold()}
    return (first.patient_id, first.issuer) == (header.patient_id, header.issuer) and len(names) == 1


def _same_pixels(first: Path, second: Path) -> bool:
    """A PACS may send an image again with another header, or in another lossless syntax."""
    try:
        if encoded_pixels(first) == encoded_pixels(second):
            return True
        with Decoder() as decoder:
            return np.array_equal(decoder.read(first).values, decoder.read(second).values)
    except InputError:
        return False
