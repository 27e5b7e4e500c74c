"""A file that has been sent before, or one like it: a copy, a correction or a repair."""

from enum import Enum, auto
from pathlib import Path

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.intake.staging import Staged
from app.site import Site
from app.store.tables import Image
from ml.errors import InputError, UnsupportedImage
from ml.images.decoder import Decoder
from ml.images.dicom import encoded_pixels

MIN_FRAGMENT_BYTES = 2048


class Relation(Enum):
    """What a new file is to a stored image."""

    SAME_PIXELS = auto()
    GOOD_COPY = auto()
    """The stored file can't be decoded, and this one can."""
    BAD_COPY = auto()
    OTHER_PIXELS = auto()


class Resends:
    """Decoding is slow, so each comparison is remembered, and can be made before the database is locked."""

    def __init__(self, site: Site, db: Session) -> None:
        self.folder, self.db = site.folder, db
        self._relations: dict[tuple[str, str], Relation] = {}

    def earlier(self, file: Staged) -> tuple[Image, Relation] | None:
        """The stored image that this file is another copy of."""
        for image in self._candidates(file):
            key = image.digest, file.digest
            if key not in self._relations:
                self._relations[key] = self._compare(image, file)
            if self._relations[key] != Relation.OTHER_PIXELS:
                return image, self._relations[key]
        return None

    def _candidates(self, file: Staged) -> list[Image]:
        """DICOM says which image it is. A plain file is known only by a stored one that is its first part."""
        header = file.header
        if header.instance_uid:
            twins = self.db.scalars(select(Image).filter_by(instance_uid=header.instance_uid))
            return [twin for twin in twins if twin.header.study_uid == header.study_uid]
        failed = select(Image).filter_by(status="failed", name=file.base_name, instance_uid="")
        return [image for image in self.db.scalars(failed) if _starts(file.path, self.folder.original(image.digest))]

    def _compare(self, image: Image, file: Staged) -> Relation:
        """A PACS may send an image again with another header, or in another lossless syntax."""
        stored = self.folder.original(image.digest)
        if image.digest == file.digest or _same_encoding(stored, file.path):
            return Relation.SAME_PIXELS
        with Decoder() as decoder:
            try:
                new = decoder.read(file.path).values
            except UnsupportedImage:
                return Relation.BAD_COPY
            try:
                old = decoder.read(stored).values
            except UnsupportedImage:
                # One that was once decoded has results and ROIs, which can't be given to pixels that may differ.
                same_patient = image.header.patient_id == file.header.patient_id
                return Relation.GOOD_COPY if same_patient and not image.display.looks else Relation.OTHER_PIXELS
        return Relation.SAME_PIXELS if np.array_equal(old, new) else Relation.OTHER_PIXELS


def _same_encoding(first: Path, second: Path) -> bool:
    try:
        return encoded_pixels(first) == encoded_pixels(second)
    except InputError:
        return False


def _starts(whole: Path, part: Path) -> bool:
    if not part.exists() or not MIN_FRAGMENT_BYTES <= (size := part.stat().st_size) < whole.stat().st_size:
        return False
    with whole.open("rb") as file:
        return file.read(size) == part.read_bytes()
