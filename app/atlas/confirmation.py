"""Adding a finding to the site's atlas, and taking it out. An entry belongs to the tissue, not to one analysis."""

from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.cases import disclosure, history
from app.cases.results import same_tissue
from app.errors import Conflict
from app.fields import Birads
from app.store.case_view import Stage
from app.store.database import take_turn
from app.store.tables import AtlasEntry, FindingRow, Image, User


class Confirmation(BaseModel):
    pathology: Literal["", "benign", "malignant"] = ""
    """Empty takes the finding out of the atlas."""
    assessment: Birads = ""
    shape: Literal["", "round", "oval", "irregular"] = ""
    margins: Literal["", "circumscribed", "obscured", "microlobulated", "indistinct", "spiculated"] = ""


def entries_at(db: Session, row: FindingRow) -> list[AtlasEntry]:
    """Those for the same place, from any analysis of any copy of its image."""
    on_image = select(AtlasEntry).join(FindingRow).join(FindingRow.image).where(Image.digest == row.image.digest)
    return [entry for entry in db.scalars(on_image) if same_tissue(entry.finding.data, row.data)]


def confirm(db: Session, row: FindingRow, administrator: User, confirmation: Confirmation) -> None:
    """It replaces any entry for the same tissue."""
    take_turn(db)
    disclosure.require(db, row.image.case, administrator, Stage.TRUTH)
    if confirmation.pathology:
        _check_confirmed(row, confirmation.pathology)
    for entry in entries_at(db, row):
        pathology = "malignant" if entry.malignant else "benign"
        _note(db, entry.finding, administrator, f"Took a {pathology} finding on {entry.finding.image.label} out of")
        db.delete(entry)
    db.flush()
    if confirmation.pathology:
        facts = confirmation.model_dump(exclude={"pathology"})
        db.add(AtlasEntry(finding_id=row.id, malignant=confirmation.pathology == "malignant", **facts))
        _note(db, row, administrator, f"Added a {confirmation.pathology} finding on {row.image.label} to")


def _check_confirmed(row: FindingRow, pathology: str) -> None:
    truth = row.image.truth
    if row.data is None:
        raise Conflict("This spot has no answer yet.")
    if row.image.case.synthetic:
        raise Conflict("A synthetic sample has no pathology, and can't join the atlas.")
    if truth is None or (pathology == "malignant" and not truth.malignant):
        raise Conflict(f"Record this breast's truth under Read first. It must confirm a {pathology} finding.")


def _note(db: Session, row: FindingRow, administrator: User, text: str) -> None:
    history.note(db, row.image.case, administrator, "atlas", f"{text} the site's atlas", "changed the atlas")
