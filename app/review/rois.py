"""Readers' regions of interest."""

from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.access import audit
from app.cases import disclosure, overlaps
from app.cases.outlines import polygon
from app.errors import Conflict, Forbidden
from app.fields import Birads, Paragraph, Points
from app.review.view import blind_rois, is_signed, region
from app.store.case_view import Region, Stage
from app.store.database import take_turn
from app.store.tables import Case, Image, Roi, User
from ml.errors import InputError

MAX_PER_VIEW = 100
CHANGED_ELSEWHERE = "This ROI was changed in another tab or window."


class Drawing(BaseModel):
    shape: Literal["box", "ellipse", "polygon", "freehand"]
    points: Points
    """Two opposite corners of a box or an ellipse, or else the vertices."""
    kind: Literal["mass", "calcification", "distortion", "asymmetry", "other"] = "mass"
    birads: Birads = ""
    note: Paragraph = ""
    lesion: Literal["", "A", "B", "C", "D", "E", "F"] = ""
    clock: Literal["", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "central"] = ""
    depth: Literal["", "anterior", "middle", "posterior"] = ""
    version: int = Field(0, ge=0, le=10**9)
    """The version that this one replaces; 0 for a new ROI."""


def save(db: Session, image: Image, key: str, drawing: Drawing, reader: User) -> Region:
    fields = drawing.model_dump(exclude={"version"}) | {"points": _checked_points(image, drawing)}
    take_turn(db)
    shown = disclosure.shown(db, image.case, reader)
    revealed, scored = shown.image_stages[image.id] > Stage.UNAIDED, shown.stage > Stage.UNAIDED
    if (roi := db.get(Roi, key)) is None:
        if drawing.version:
            raise Conflict("This ROI was deleted in another tab or window.")
        if len(image.rois) >= MAX_PER_VIEW:
            raise InputError(f"A view holds at most {MAX_PER_VIEW} ROIs.")
        number = _number(image.case, reader, key)
        roi = Roi(id=key, image=image, author_id=reader.id, number=number, version=0)
    else:
        _check_editable(roi, reader)
        if roi.image_id == image.id and all(getattr(roi, name) == value for name, value in fields.items()):
            return region(roi, reader, scored=scored)  # A retry of a save whose answer was lost.
        if roi.image_id != image.id or roi.version != drawing.version:
            raise Conflict(CHANGED_ELSEWHERE)
    for name, value in fields.items():
        setattr(roi, name, value)
    roi.version, roi.saw_model = roi.version + 1, revealed
    db.add(roi)
    (roi.overlaps,) = overlaps.against_current(image, [roi])
    audit.record(db, reader, "saved an ROI", image.case_id)
    db.flush()
    return region(roi, reader, scored=scored)


def remove(db: Session, image: Image, key: str, version: int, reader: User) -> None:
    take_turn(db)
    if (roi := db.get(Roi, key)) is None:
        return
    _check_editable(roi, reader)
    if roi.image_id != image.id or roi.version != version:
        raise Conflict(CHANGED_ELSEWHERE)
    audit.record(db, reader, "deleted an ROI", image.case_id)
    db.delete(roi)


def _number(case: Case, reader: User, key: str) -> int:
    """The number of an ROI in a blind read is never given to another, even if that one is deleted."""
    taken = {roi.id: roi.number for roi in blind_rois(case, reader)}
    taken |= {roi.id: roi.number for image in case.images for roi in image.rois if roi.author_id == reader.id}
    return taken.get(key) or max(taken.values(), default=0) + 1


def _check_editable(roi: Roi, reader: User) -> None:
    if roi.author_id != reader.id:
        raise Forbidden("Only its author can change an ROI.")
    if is_signed(roi):
        raise Forbidden("This ROI is part of a signed read. Draw a new one, and add an addendum.")


def _checked_points(image: Image, drawing: Drawing) -> list[list[float]]:
    if not image.display.looks:
        raise Conflict("This view has not been decoded, so it can't take an ROI.")
    cornered = drawing.shape in ("box", "ellipse")
    if len(drawing.points) != 2 if cornered else len(drawing.points) < 3:
        raise InputError(f"A {drawing.shape} needs {'two opposite corners' if cornered else 'at least three points'}.")
    points: list[list[float]] = np.clip(drawing.points, 0, image.size).round(2).tolist()
    if cv2.contourArea(cv2.convexHull(polygon(Roi(shape=drawing.shape, points=points)).astype(np.float32))) < 1:
        raise InputError(f"The ROI covers no pixel of the image, which is {image.width} x {image.height}.")
    return points
