"""The site's cases of known truth, as a dataset folder that `train` and `evaluate` accept."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.access import audit
from app.cases import pictures, truth
from app.cases.outlines import roi_polygon
from app.cases.results import revealed_to
from app.errors import NotFound
from app.exports.spreadsheet import to_csv
from app.site import Site
from app.store.tables import Case, Image, Roi, Truth, User
from ml.arrays import Floats
from ml.images.geometry import Box, fill_polygon

IMAGE_COLUMNS = ("image", "patient", "side", "view", "split", "malignant", "density", "age", "manufacturer")
LESION_COLUMNS = ("image", "lesion", "kind", "pathology", "left", "top", "right", "bottom", "mask", "assessment")
SPLITS = ("test", "val", "train", "train", "train")

Content = bytes | Path | tuple[Floats, tuple[int, int]]
"""A table, an original, or a mask still to be drawn."""


def dataset_zip(site: Site, db: Session, reader: User) -> Iterator[bytes]:
    """The database is read now, and the files as the zip is sent. A breast of unknown truth is left out."""
    known = select(Case).where(exists().where(Truth.case_id == Case.id), revealed_to(reader))
    files: dict[str, Content] = {}
    images: list[tuple[object, ...]] = []
    lesions: list[tuple[object, ...]] = []
    patients: dict[str, tuple[str, str]] = {}
    for case in db.scalars(known.filter_by(synthetic=False, teaching_set="", held="").order_by(Case.created)).all():
        # The random id of a patient's first case names them, and fixes their split from one export to the next.
        patient, split = patients.setdefault(
            case.patient_key, (f"p{case.id}", SPLITS[hashlib.sha256(case.id.encode()).digest()[0] % 5])
        )
        density = next((read.density for read in reversed(case.reads) if read.density), "")
        for image in case.views:
            if (outcome := truth.of_image(image)) is None or image.status != "done":
                continue
            name = f"images/{image.id}{'.dcm' if image.instance_uid else Path(image.name).suffix.lower()[:5]}"
            files[name] = site.folder.original(image.digest)
            facts = (density, image.header["age"], image.header["manufacturer"])
            images.append((name, patient, image.side, image.view, split, int(outcome.malignant), *facts))
            for number, roi in enumerate(_confirmed(image, outcome), 1):
                mask, outline = f"masks/{image.id}_{number}.png", roi_polygon(roi)
                files[mask] = (outline, image.size)
                lesions.append(
                    (name, number, roi.kind, roi.pathology or "benign", *astuple(Box.around(outline)), mask, roi.birads)
                )
        audit.record(db, reader, "exported it in a dataset", case.id)
    if not images:
        raise NotFound("No case has a known truth yet. Record one under Read, then export again.")
    return _zipped(
        {"images.csv": to_csv(IMAGE_COLUMNS, images), "lesions.csv": to_csv(LESION_COLUMNS, lesions), **files}
    )


def _confirmed(image: Image, outcome: Truth) -> list[Roi]:
    """One reader's ROIs, so that no lesion is listed twice. In a benign breast, all of them are benign."""
    known = [roi for roi in image.rois if (roi.pathology == "malignant") == outcome.malignant]
    return [roi for roi in known if roi.author_id == known[-1].author_id]


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.written: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.written.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        data, self.written = b"".join(self.written), []
        return data


def _zipped(files: dict[str, Content]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, content in files.items():
            if isinstance(content, tuple):
                content = pictures.png(fill_polygon(*content).astype(np.uint8) * 255)
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
            yield pipe.drain()
    yield pipe.drain()
