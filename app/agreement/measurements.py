"""Across all cases: did the model look where the readers did?"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from app.cases import overlaps
from app.cases.results import revealed_to
from app.store.tables import Case, Image, Roi, User
from ml.explain.overlays import OVERLAYS


@dataclass(frozen=True, slots=True)
class Measurement:
    """One ROI against one overlay. The fields are the CSV's columns."""

    case: str
    roi: str
    view: str
    reader: str
    blind: bool
    kind: str
    note: str
    density: str
    size: float
    unit: str
    method: str
    dice: float
    iou: float
    hausdorff: float | None
    pointing: bool


@dataclass(frozen=True, slots=True)
class Summary:
    count: int
    quartiles: list[float]
    pointing: float


def _size_group(row: Measurement) -> str:
    if row.unit != "mm":
        return "spacing unknown"
    return "1: under 10 mm" if row.size < 10 else "2: 10 to 20 mm" if row.size <= 20 else "3: over 20 mm"


GROUPINGS: dict[str, Callable[[Measurement], str]] = {
    "method": lambda row: "all ROIs",
    "reader": lambda row: row.reader,
    "density": lambda row: row.density or "not recorded",
    "lesion size": _size_group,
}


def measurements(db: Session, reader: User, *, blind_only: bool) -> list[Measurement]:
    query = select(Roi).join(Image).join(Case).where(revealed_to(reader), ~Case.synthetic).order_by(Roi.created)
    query = query.options(contains_eager(Roi.image).contains_eager(Image.case).selectinload(Case.reads))
    rows = []
    for roi in db.scalars(query.where(~Roi.saw_model) if blind_only else query):
        image = roi.image
        densities = [read.density for read in image.case.reads if read.author_id == roi.author_id and read.density]
        shared = (
            image.case_id,
            roi.id,
            f"{image.side} {image.view}".strip(),
            roi.author.name,
            not roi.saw_model,
            roi.kind,
            roi.note,
        )
        density, size = (
            densities[-1] if densities else image.known.get("density", ""),
            round(overlaps.roi_length(roi), 1),
        )
        rows += [
            Measurement(*shared, density, size, overlaps.unit(image), name, **roi.overlaps[method])
            for method, name in OVERLAYS.items()
            if method in roi.overlaps
        ]
    return rows


def summaries(rows: Sequence[Measurement], grouping: str) -> dict[tuple[str, str], Summary]:
    groups: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for row in rows:
        groups[GROUPINGS[grouping](row), row.method].append(row)
    return {
        (group.split(": ")[-1] if grouping == "lesion size" else group, method): Summary(
            len(members),
            np.percentile([row.dice for row in members], [25, 50, 75]).tolist(),
            float(np.mean([row.pointing for row in members])),
        )
        for (group, method), members in sorted(groups.items(), key=lambda item: item[0][0])
    }


def worst(rows: Sequence[Measurement], count: int = 10) -> list[Measurement]:
    """Each ROI at its best overlay, for the ROIs where even that is poorest."""
    best = {row.roi: row for row in sorted(rows, key=lambda row: row.dice)}
    return sorted(best.values(), key=lambda row: row.dice)[:count]
