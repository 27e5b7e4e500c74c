"""Readers' regions of interest."""

from typing import Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.access import audit
from app.cases import overlaps
from app.cases.outlines import polygon
from app.cases.results import is_revealed
from app.errors import Conflict, Forbidden
from app.fields import Birads, Paragraph, Points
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


def visible(case: Case, reader: User) -> list[Roi]:
    """Other readers' marks are withheld during a blind read."""
    revealed = is_revealed(case, reader)
    return [roi for roi in case.rois if revealed or roi.author_id == reader.id]


def is_frozen(roi: Roi) -> bool:
    """Signing a read freezes the ROIs that its author had drawn by then."""
    reads = roi.image.case.reads
    return any(read.signed and read.author_id == roi.author_id and read.signed >= roi.created for read in reads)


def save(db: Session, image: Image, key: str, drawing: Drawing, reader: User) -> Roi:
    fields = drawing.model_dump(exclude={"version"}) | {"points": _checked_points(image, drawing)}
    take_turn(db)
    roi, revealed = db.get(Roi, key), is_revealed(image.case, reader)
    if roi is None:
        if drawing.version:
            raise Conflict("This ROI was deleted in another tab or window.")
        if len(image.rois) >= MAX_PER_VIEW:
            raise InputError(f"A view holds at most {MAX_PER_VIEW} ROIs.")
        roi = Roi(id=key, image=image, author_id=reader.id, version=0, saw_model=revealed, **fields)
        db.add(roi)
    else:
        _check_editable(roi, reader)
        if roi.image_id == image.id and all(getattr(roi, name) == value for name, value in fields.items()):
            return roi  # A retry of a save whose answer was lost.
        if roi.image_id != image.id or roi.version != drawing.version:
            raise Conflict(CHANGED_ELSEWHERE)
        if revealed and (roi.shape, roi.points) != (fields["shape"], fields["points"]):
            roi.saw_model = True
    for name, value in fields.items():
        setattr(roi, name, value)
    roi.version += 1
    overlaps.refresh(image, [roi])
    audit.record(db, reader, "saved an ROI", image.case_id)
    db.flush()
    return roi


def remove(db: Session, image: Image, key: str, version: int, reader: User) -> None:
    take_turn(db)
    if (roi := db.get(Roi, key)) is None:
        return
    _check_editable(roi, reader)
    if roi.image_id != image.id or roi.version != version:
        raise Conflict(CHANGED_ELSEWHERE)
    audit.record(db, reader, "deleted an ROI", image.case_id)
    db.delete(roi)


def roi_json(roi: Roi, reader: User) -> dict[str, Any]:
    return {
        **{name: getattr(roi, name) for name in (*Drawing.model_fields, "id", "name", "image_id", "saw_model")},
        "author": roi.author.name,
        "own": roi.author_id == reader.id,
        "editable": roi.author_id == reader.id and not is_frozen(roi),
        "unit": overlaps.unit(roi.image),
        "overlaps": roi.overlaps if is_revealed(roi.image.case, reader) else {},
    }


def _check_editable(roi: Roi, reader: User) -> None:
    if roi.author_id != reader.id:
        raise Forbidden("Only its author can change an ROI.")
    if is_frozen(roi):
        raise Forbidden("This ROI is part of a signed read. Draw a new one, and add an addendum.")


def _checked_points(image: Image, drawing: Drawing) -> list[list[float]]:
    if not image.display:
        raise Conflict("This view has not been decoded, so it can't take an ROI.")
    cornered = drawing.shape in ("box", "ellipse")
    if len(drawing.points) != 2 if cornered else len(drawing.points) < 3:
        raise InputError(f"A {drawing.shape} needs {'two opposite corners' if cornered else 'at least three points'}.")
    points: list[list[float]] = np.clip(drawing.points, 0, image.size).round(2).tolist()
    if cv2.contourArea(cv2.convexHull(polygon(drawing.shape, points).astype(np.float32))) < 1:
        raise InputError(f"The ROI covers no pixel of the image, which is {image.width} x {image.height}.")
    return points
