"""What a breast turned out to hold. Only biopsy or follow-up counts, never a reader's opinion."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.access import audit
from app.cases.results import is_revealed, revealed_output
from app.errors import Conflict
from app.store.tables import AtlasEntry, Case, FindingRow, Image, Roi, Truth, User
from ml.errors import InputError


class Outcome(BaseModel):
    side: Literal["R", "L"]
    pathology: Literal["", "benign", "malignant"] = ""
    """Empty for unknown."""
    source: Literal["biopsy", "follow-up"] = "biopsy"
    months: Annotated[Annotated[int, Field(ge=1, le=600)] | None, BeforeValidator(lambda value: value or None)] = None
    malignant_rois: list[str] = []
    """The ROIs that outline the cancer."""


def visible(case: Case, reader: User) -> dict[str, Truth]:
    return {truth.side: truth for truth in case.truths} if is_revealed(case, reader) else {}


def of_image(image: Image) -> Truth | None:
    return next((truth for truth in image.case.truths if truth.side == image.side), None)


def record(db: Session, case: Case, reader: User, outcome: Outcome) -> None:
    revealed_output(case, reader)
    if case.teaching_set:
        raise Conflict("A teaching case's truth comes from its dataset.")
    malignant = outcome.pathology == "malignant"
    if outcome.pathology and outcome.source == "follow-up" and outcome.months is None:
        raise InputError("Give the months of follow-up.")
    db.execute(delete(Truth).filter_by(case_id=case.id, side=outcome.side))
    if outcome.pathology:
        months = outcome.months if outcome.source == "follow-up" else None
        db.add(Truth(case_id=case.id, side=outcome.side, malignant=malignant, source=outcome.source, months=months))
    images = [image.id for image in case.images if image.side == outcome.side]
    for roi in db.scalars(select(Roi).where(Roi.image_id.in_(images))):
        # In a breast with a cancer, an ROI that is not the cancer stays unknown.
        roi.pathology = outcome.pathology if not malignant or roi.id in outcome.malignant_rois else ""
    if not malignant:  # Atlas entries that this outcome no longer supports leave the atlas.
        unsupported = delete(AtlasEntry).where(
            AtlasEntry.finding_id.in_(select(FindingRow.id).where(FindingRow.image_id.in_(images)))
        )
        db.execute(unsupported.filter_by(malignant=True) if outcome.pathology else unsupported)
    audit.record(db, reader, "recorded the truth", case.id)
    db.flush()
    db.expire(case, ["truths"])
