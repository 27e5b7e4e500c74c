"""Patient-like-me for the app: a finding's neighbours, the map's points, and what is worth labelling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.atlas.site_atlas import atlas_for, own_patients
from app.cases.results import Marked, current_results, revealed_to
from app.site import Site
from app.store.tables import AtlasEntry, Case, FindingRow, Image, User
from ml.datasets.lexicon import current_term
from ml.model.classes import BACKGROUND
from ml.similar.atlas import NEIGHBOURS, Atlas, Entry, Neighbour

LABELLING_POOL = 200


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    metric: str
    nearest: list[Neighbour]
    contrast: list[Neighbour]
    """The nearest benign and the nearest malignant."""
    atlas_share: float
    far: bool
    position: list[float]

    @property
    def malignant(self) -> int:
        return sum(near.entry.pathology == "malignant" for near in self.nearest)


def neighbourhood(
    site: Site, db: Session, mark: Marked, reader: User, metric: str | None = None
) -> Neighbourhood | None:
    """None for a finding that only another bundle has placed, whose point means nothing in this atlas."""
    if mark.finding is None or mark.row.placed_by not in site.bundle.kin:
        return None
    return _around(site, atlas_for(site, db, reader), mark.row, metric or site.bundle.card.default_metric)


def _around(site: Site, atlas: Atlas, row: FindingRow, metric: str) -> Neighbourhood:
    space, point = atlas.spaces[metric], row.data["embedding"][metric]
    ranked = atlas.ranked(metric, point, own_patients(atlas, row.image.case))
    contrast = [
        near for word in ("benign", "malignant") for near in [n for n in ranked if n.entry.pathology == word][:1]
    ]
    share = np.mean([entry.pathology == "malignant" for entry in atlas.entries if entry.label != BACKGROUND])
    far = not ranked or ranked[0].distance > site.bundle.card.far[metric]
    position = space.position(space.to_landmarks(np.array(point, np.float32))).tolist()
    return Neighbourhood(metric, ranked[:NEIGHBOURS], contrast, float(share), far, position)


def facts(entry: Entry) -> dict[str, str]:
    """An entry in today's BI-RADS words, with nothing that identifies its patient."""
    return {
        "label": entry.label,
        "birads": entry.assessment,
        "subtlety": entry.subtlety,
        "shape": current_term("shape", entry.shape),
        "margins": current_term("margins", entry.margins),
        "density": entry.density,
    }


def map_points(site: Site, atlas: Atlas, metric: str) -> list[dict[str, Any]]:
    space, names = atlas.spaces[metric], site.bundle.card.classes.names
    predicted = space.metric.probabilities(space.points)[:, : len(names)].argmax(axis=1)
    return [
        {"key": picture_key(entry, number), "x": x, "y": y, "predicted": names[predicted[number]], **facts(entry)}
        for number, (entry, (x, y)) in enumerate(
            zip(atlas.entries, space.position(space.geodesics).round(4).tolist(), strict=True)
        )
    ]


def picture_key(entry: Entry, number: int) -> str:
    """How a URL names an entry. A dataset's own ids name its patients, so they stay out."""
    return str(number) if entry.image else entry.id


def worth_labelling(site: Site, db: Session, reader: User) -> list[tuple[FindingRow, Neighbourhood]]:
    """Of the latest unconfirmed findings, those with nothing close first, then those with the most mixed neighbours."""
    unconfirmed = (
        select(FindingRow)
        .join(Image, FindingRow.image_id == Image.id)
        .join(Case)
        .where(FindingRow.placed_by.in_(site.bundle.kin), FindingRow.asker_id.is_(None), revealed_to(reader))
        .where(~Case.synthetic, Case.teaching_set == "", ~exists().where(AtlasEntry.finding_id == FindingRow.id))
        .order_by(FindingRow.id.desc())
        .limit(LABELLING_POOL)
    )
    atlas, metric = atlas_for(site, db, reader), site.bundle.card.default_metric
    rows = [row for row in db.scalars(unconfirmed) if row.result is current_results(row.image)[0]]
    placed = [(row, _around(site, atlas, row, metric)) for row in rows]
    return sorted(
        placed, key=lambda x: (not x[1].far, abs(x[1].malignant - len(x[1].nearest) / 2), -x[0].data["score"])
    )[:25]
