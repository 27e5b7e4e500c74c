"""The site's cases of known truth, as a dataset folder that `train` and `evaluate` accept."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from stat import S_IFREG

import numpy as np
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session
from stream_zip import NO_COMPRESSION_64, stream_zip

from app.access import audit
from app.cases import disclosure, pictures
from app.cases.outlines import polygon
from app.errors import NotFound
from app.exports.spreadsheet import to_csv
from app.site import Site
from app.store.case_view import Stage
from app.store.columns import now
from app.store.facts import ConfirmedOutline
from app.store.tables import Case, Image, Roi, Truth, User
from app.wording import counted
from ml.arrays import Floats
from ml.images.geometry import Box, fill_polygon

IMAGE_COLUMNS = ("image", "patient", "side", "view", "split", "malignant", "density", "age", "manufacturer")
LESION_COLUMNS = ("image", "lesion", "kind", "pathology", "left", "top", "right", "bottom", "mask", "assessment")
SPLITS = ("test", "val", "train", "train", "train")

type Content = bytes | Path | tuple[Floats, tuple[int, int]]
"""A table, an original, or a mask still to be drawn."""


def dataset_zip(site: Site, db: Session, reader: User) -> Iterator[bytes]:
    """The database is read now, and the files as the zip is sent. A breast of unknown truth is left out."""
    eligible = ~Case.synthetic & (Case.teaching_set == "") & (Case.held == "")
    shown = disclosure.reached(reader, Stage.TRUTH)
    known = eligible & shown & exists().where(Truth.case_id == Case.id)
    files: dict[str, Content] = {}
    images: list[tuple[object, ...]] = []
    lesions: list[tuple[object, ...]] = []
    patients: dict[str, tuple[str, str]] = {}
    for case in db.scalars(select(Case).where(known).order_by(Case.created)).all():
        # The random id of a patient's first case names them, and fixes their split from one export to the next.
        patient, split = patients.setdefault(
            case.patient_key, (f"p{case.id}", SPLITS[hashlib.sha256(case.id.encode()).digest()[0] % 5])
        )
        density = next((read.density for read in reversed(case.reads) if read.density), "")
        for image in case.views:
            if (outcome := image.truth) is None or image.status != "done":
                continue
            name = f"images/{image.id}{'.dcm' if image.instance_uid else Path(image.name).suffix.lower()[:5]}"
            files[name] = site.folder.original(image.digest)
            facts = (density, image.header.age, image.header.manufacturer)
            images.append((name, patient, image.side, image.view, split, int(outcome.malignant), *facts))
            pathology = "malignant" if outcome.malignant else "benign"
            for number, roi in enumerate(_confirmed(image, outcome), 1):
                mask, outline = f"masks/{image.id}_{number}.png", polygon(roi)
                files[mask] = (outline, image.size)
                lesions.append((name, number, roi.kind, pathology, *astuple(Box.around(outline)), mask, roi.birads))
        audit.record(db, reader, "exported it in a dataset", case.id)
    if not images:
        raise NotFound("No case has a known truth yet. Record one under Read, then export again.")
    disclosure.begin(db, reader, known)
    if withheld := db.scalar(select(func.count(Case.id)).where(eligible, ~shown)):
        files["left-out.txt"] = f"Left out: {counted(withheld, 'case')} that you have yet to read blind.\n".encode()
    return _zipped(
        {"images.csv": to_csv(IMAGE_COLUMNS, images), "lesions.csv": to_csv(LESION_COLUMNS, lesions), **files}
    )


def _confirmed(image: Image, truth: Truth) -> Sequence[ConfirmedOutline | Roi]:
    """One reader's outlines, so that no lesion is listed twice. In a benign breast, every ROI is benign."""
    if truth.malignant:
        outlines = [outline for outline in truth.outlines if outline.image_id == image.id]
        return [outline for outline in outlines if outline.author == outlines[-1].author]
    return [roi for roi in image.rois if roi.author_id == image.rois[-1].author_id]


def _zipped(files: dict[str, Content]) -> Iterator[bytes]:
    made = now()
    yield from stream_zip(
        (name, made, S_IFREG | 0o600, NO_COMPRESSION_64, [_bytes(content)]) for name, content in files.items()
    )


def _bytes(content: Content) -> bytes:
    if isinstance(content, tuple):
        return pictures.png(fill_polygon(*content).astype(np.uint8) * 255)
    return content.read_bytes() if isinstance(content, Path) else content
