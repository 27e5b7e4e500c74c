"""The atlas as one reader sees it: the bundle's cases, and the site's own that were confirmed."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session, joinedload

from app.access import audit
from app.cases import truth
from app.cases.results import marked_finding, revealed_output, revealed_to
from app.errors import Conflict
from app.fields import Birads
from app.site import Site
from app.store.tables import AtlasEntry, Case, FindingRow, Image, User
from ml.model.classes import class_name
from ml.similar.atlas import Atlas, Entry

SITE_PREFIX = "site-"
WHOLE = joinedload(AtlasEntry.finding).joinedload(FindingRow.image).joinedload(Image.case)


class Confirmation(BaseModel):
    pathology: Literal["", "benign", "malignant"] = ""
    """Empty takes the finding out of the atlas."""
    assessment: Birads = ""
    shape: Literal["", "round", "oval", "irregular"] = ""
    margins: Literal["", "circumscribed", "obscured", "microlobulated", "indistinct", "spiculated"] = ""


def _entries(reader: User) -> Select[AtlasEntry]:
    """A case that the reader has yet to read blind is left out, since its entry gives its truth away."""
    joined = select(AtlasEntry).select_from(AtlasEntry).join(FindingRow).join(FindingRow.image).join(Case)
    return joined.where(revealed_to(reader)).order_by(AtlasEntry.id)


def entries(db: Session, reader: User) -> Sequence[AtlasEntry]:
    return db.scalars(_entries(reader).options(WHOLE)).all()


def atlas_for(site: Site, db: Session, reader: User) -> Atlas:
    rows = (
        _entries(reader)
        .with_only_columns(AtlasEntry.id, Case.issuer, Case.patient_id)
        .where(FindingRow.placed_by.in_(site.bundle.kin))
    )
    return _extended(site, tuple(map(tuple, db.execute(rows))))


@lru_cache(maxsize=8)
def _extended(site: Site, keys: tuple[tuple[int, str, str], ...]) -> Atlas:
    """An entry never changes, but its case's patient can, so that is part of the key."""
    wanted = {number for number, *_ in keys}
    with site.session() as db:
        rows: Sequence[AtlasEntry] = (
            db.scalars(select(AtlasEntry).options(WHOLE).order_by(AtlasEntry.id)).all() if keys else []
        )
        return site.bundle.atlas.with_entries(
            [(_entry(row), row.finding.data["embedding"]) for row in rows if row.id in wanted]
        )


def _entry(row: AtlasEntry) -> Entry:
    return Entry(
        id=f"{SITE_PREFIX}{row.id}",
        patient=row.finding.image.case.patient_key,
        digest=row.finding.image.digest[:16],
        label=class_name(row.finding.data["kind"], malignant=row.malignant),
        assessment=row.assessment,
        shape=row.shape.upper(),
        margins=row.margins.upper(),
    )


def own_patients(atlas: Atlas, case: Case) -> set[str]:
    """Whom this case's neighbours must not come from."""
    texts = [
        case.patient_id,
        case.patient_name,
        case.title,
        *(image.known.get("patient", image.name) for image in case.images),
    ]
    return atlas.patients_in(texts, [image.digest for image in case.images]) | {case.patient_key}


def entry_of(db: Session, row: FindingRow) -> AtlasEntry | None:
    return db.scalar(select(AtlasEntry).filter_by(finding_id=row.id))


def confirm(db: Session, row: FindingRow, administrator: User, confirmation: Confirmation) -> None:
    """An entry outlives the analysis that found it, so any finding can be taken out."""
    revealed_output(row.image.case, administrator)
    db.execute(delete(AtlasEntry).filter_by(finding_id=row.id))
    if confirmation.pathology:
        if marked_finding(row, administrator).finding is None:
            raise Conflict("This spot has no answer yet.")
        malignant, known = confirmation.pathology == "malignant", truth.of_image(row.image)
        if row.image.case.synthetic:
            raise Conflict("A synthetic sample has no pathology, and can't join the atlas.")
        if known is None or (malignant and not known.malignant):
            raise Conflict(
                f"Record this breast's truth under Read first. It must confirm a {confirmation.pathology} finding."
            )
        db.add(AtlasEntry(finding_id=row.id, malignant=malignant, **confirmation.model_dump(exclude={"pathology"})))
    audit.record(db, administrator, "changed the atlas", row.image.case_id)
    db.flush()
