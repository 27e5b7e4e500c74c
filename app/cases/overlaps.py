"""How well each ROI agrees with the overlays, and with other readers."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from app.cases.outlines import roi_mask, roi_polygon
from app.cases.results import Output, current_results, maps_of
from app.store.tables import Image, Roi
from ml.arrays import Floats
from ml.explain.overlays import MAP_SIDE, OVERLAYS
from ml.images.geometry import fit_within
from ml.metrics.overlap import overlap


@dataclass(frozen=True, slots=True)
class Scored:
    roi: Roi
    unit: str
    length: float
    overlaps: dict[str, dict[str, Any]]
    """By the name of the overlay."""
    readers: dict[str, dict[str, Any]]


def table(rois: Sequence[Roi], output: Output | None, threshold: float | None = None) -> list[Scored]:
    """Each ROI's scores, at the overlays' own thresholds unless another is given."""
    rows = []
    for roi in rois:
        view = output.views.get(roi.image_id) if output else None
        found = roi.overlaps if view else {}
        if view and threshold is not None:
            found = against_maps(roi, view.maps(), dict.fromkeys(OVERLAYS, threshold))
        named = {name: found[method] for method, name in OVERLAYS.items() if method in found}
        rows.append(Scored(roi, unit(roi.image), roi_length(roi), named, against_readers(roi, rois)))
    return rows


def refresh(image: Image, rois: Sequence[Roi]) -> None:
    if rois and (results := current_results(image)):
        maps = maps_of(results)
        for roi in rois:
            roi.overlaps = against_maps(roi, maps, results[0].facts["thresholds"])


def against_maps(roi: Roi, maps: Mapping[str, Floats], thresholds: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    size = fit_within(roi.image.size, MAP_SIDE)
    truth, step = roi_mask(roi, size), pixel_length(roi.image) * roi.image.width / size[0]
    return {name: asdict(overlap(values, thresholds[name], truth, step)) for name, values in maps.items()}


def against_readers(roi: Roi, others: Sequence[Roi]) -> dict[str, dict[str, Any]]:
    """For each other reader of this view, their ROI that fits this one best."""
    size = fit_within(roi.image.size, MAP_SIDE)
    best: dict[str, dict[str, Any]] = {}
    for other in others:
        if other.image_id == roi.image_id and other.author_id != roi.author_id:
            (found,) = against_maps(roi, {"": roi_mask(other, size).astype(np.float32)}, {"": 0.5}).values()
            best[other.author.name] = max(
                best.get(other.author.name, found), found, key=lambda x: (x["dice"], -x["hausdorff"])
            )
    return best


def unit(image: Image) -> str:
    return "mm" if image.header["spacing_mm"] else "px"


def pixel_length(image: Image) -> float:
    return float(np.mean(image.header["spacing_mm"] or 1))


def roi_length(roi: Roi) -> float:
    """The longer side of its bounding box, in the image's unit."""
    return float((np.ptp(roi_polygon(roi), axis=0) * (roi.image.header["spacing_mm"] or 1)).max())
