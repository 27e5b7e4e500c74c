"""Patient-like-me for the app: a finding's neighbours, and the map's points."""

from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from app.atlas.pictures import picture_path
from app.atlas.site_atlas import atlas_for, own_patients
from app.site import Site
from app.store.case_view import Neighbourhood
from app.store.tables import FindingRow, User
from ml.datasets.lexicon import current_term
from ml.model.classes import BACKGROUND
from ml.similar.atlas import NEIGHBOURS, Atlas, Entry, Neighbour


def neighbourhood(
    site: Site, db: Session, row: FindingRow, reader: User, metric: str | None = None
) -> Neighbourhood | None:
    return around(site, atlas_for(site, db, reader), row, metric)


def around(site: Site, atlas: Atlas, row: FindingRow, metric: str | None = None) -> Neighbourhood | None:
    """None for a finding that only another bundle has placed, whose point means nothing in this atlas."""
    if row.data is None or row.placed_by not in site.bundle.kin:
        return None
    metric = metric or site.bundle.card.default_metric
    space, point = atlas.spaces[metric], row.data.embedding[metric]
    ranked = atlas.ranked(metric, point, own_patients(atlas, row.image.case))
    nearest_of = {near.entry.pathology: near for near in reversed(ranked)}
    paths = {near.number: picture_path(site, near.entry) for near in ranked[:NEIGHBOURS] if near.entry.image}
    return Neighbourhood(
        metric=metric,
        nearest=[_unnamed(near) for near in ranked[:NEIGHBOURS]],
        contrast=[_unnamed(nearest_of[word]) for word in ("benign", "malignant") if word in nearest_of],
        atlas_share=float(np.mean([one.pathology == "malignant" for one in atlas.entries if one.label != BACKGROUND])),
        far=not ranked or ranked[0].distance > site.bundle.card.far[metric],
        position=space.position(space.to_landmarks(np.array(point, np.float32))).tolist(),
        pictures={number: path.name for number, path in paths.items() if path.exists()},
    )


def _unnamed(near: Neighbour) -> Neighbour:
    """It may be stored in another patient's snapshot, which outlives its own case."""
    return replace(near, entry=near.entry.model_copy(update={"patient": "", "digest": ""}))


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


def map_points(site: Site, atlas: Atlas, metric: str) -> list[dict[str, str | float]]:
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
