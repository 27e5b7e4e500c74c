"""Teaching sets: a dataset's cases, shuffled and blind, and how each reader did on them."""

import random
from collections import defaultdict
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from app.access import audit
from app.cases import changes as cases
from app.cases.outlines import roi_polygon
from app.cases.results import is_revealed
from app.errors import Conflict
from app.intake.filing import add_image
from app.intake.sources import Source
from app.intake.staging import stage
from app.site import Site
from app.store.database import take_turn
from app.store.tables import Case, Image, Read, Truth, User
from ml.datasets.folder import LabelledImage, read_split
from ml.errors import InputError
from ml.images.geometry import Box
from ml.images.mammogram import Header

RECALLED = ("0", "4", "4A", "4B", "4C", "5", "6")


@dataclass(slots=True)
class Tally:
    """Breasts, by what they held and whether the reader recalled them."""

    found: int = 0
    malignant: int = 0
    cleared: int = 0
    benign: int = 0

    def count(self, read: Read, truth: Truth) -> None:
        # Where the dataset gives no side, a recall of either breast stands for the case.
        recalled = any(read.birads(side) in RECALLED for side in truth.side or "RL")
        self.malignant += truth.malignant
        self.benign += not truth.malignant
        self.found += truth.malignant and recalled
        self.cleared += not truth.malignant and not recalled


def import_set(site: Site, db: Session, folder: Path, name: str, actor: User | str, *, split: str, count: int) -> int:
    """One case for each of up to `count` patients drawn at random. Returns how many were made."""
    if not name or name in sets(db):
        raise Conflict(f"There is already a teaching set named {name}." if name else "Give the teaching set a name.")
    patients: dict[str, list[LabelledImage]] = defaultdict(list)
    for image in read_split(folder, split):
        if not image.path.is_file():
            raise InputError(f"{image.name} is listed in images.csv, but is not in {folder}.")
        patients[image.patient].append(image)
    chosen = random.sample(list(patients.values()), min(count, len(patients)))
    made = 0
    for number, images in reversed(list(enumerate(chosen, 1))):  # The list shows the newest first.
        made += _add_case(site, db, Case(title=f"{name}, case {number}", blind=True, teaching_set=name), images, actor)
    return made


def _add_case(site: Site, db: Session, case: Case, images: list[LabelledImage], actor: User | str) -> bool:
    by_name = {image.name: image for image in images}
    with site.folder.workspace() as folder:
        staged = stage([Source.of_path(image.path, image.name) for image in images], folder).files
        take_turn(db)
        sides: dict[str, bool] = defaultdict(bool)
        for number, file in enumerate(staged, 1):
            source = by_name[file.name]
            # A name or an identifier could give the answer away, or be looked up.
            header = Header(
                source.side, source.view, file.header.spacing_mm, raw=file.header.raw, cautions=file.header.cautions
            )
            add_image(site, db, case, replace(file, name=f"view {number}", header=header)).known = {
                "patient": source.patient,
                "malignant": source.malignant,
                "density": source.density,
                "lesions": [{"box": astuple(x.box), "kind": x.kind, "malignant": x.malignant} for x in source.lesions],
                "trained_on": site.bundle.trained_on(source.patient, file.digest),
            }
            sides[source.side] |= source.malignant
        if staged:
            db.add_all(
                Truth(case_id=case.id, side=side, malignant=flag, source="dataset") for side, flag in sides.items()
            )
            cases.refresh(db, case)
            audit.record(db, actor, "imported", case.id)
        db.commit()
    return bool(staged)


def sets(db: Session) -> dict[str, int]:
    counts = select(Case.teaching_set, func.count()).where(Case.teaching_set > "").group_by(Case.teaching_set)
    return dict(db.execute(counts.order_by(Case.teaching_set)).all())


def known_lesions(image: Image, reader: User) -> list[dict[str, Any]]:
    """The dataset's lesions, each a hit if the centre of an ROI that the reader drew blind lies in it."""
    if not is_revealed(image.case, reader):
        return []
    centres = [
        Box.around(roi_polygon(roi)).centre for roi in image.rois if roi.author_id == reader.id and not roi.saw_model
    ]
    return [
        {**lesion, "hit": any(Box(*lesion["box"]).contains(*centre) for centre in centres)}
        for lesion in image.known.get("lesions", [])
    ]


def performance(db: Session, name: str, viewer: User) -> dict[str, tuple[int, Tally, Tally]]:
    """For each reader: cases read, then before and after seeing the model. A reader sees only their own."""
    found: dict[str, tuple[int, Tally, Tally]] = {}
    loaded = select(Case).filter_by(teaching_set=name).options(selectinload(Case.reads), selectinload(Case.truths))
    for case in db.scalars(loaded):
        for first in (read for read in case.reads if read.kind == "blind"):
            if first.author_id == viewer.id or viewer.admin:
                done, before, after = found.get(first.author.name, (0, Tally(), Tally()))
                last = [read for read in case.reads if read.author_id == first.author_id][-1]
                for truth in case.truths:
                    before.count(first, truth)
                    after.count(last, truth)
                found[first.author.name] = done + 1, before, after
    return found
