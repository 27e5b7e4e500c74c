"""What an analysis says, in pixels of the stored image. Light to import: no runtime and no torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from ml.images.geometry import Box
from ml.similar.atlas import Neighbour


class Finding(BaseModel):
    centre: tuple[float, float]
    outline: list[tuple[float, float]]
    kind: str
    score: float
    crop: int
    """The side of the square, in the model's frame, that LIME and SHAP explain it on."""
    square: tuple[float, float, float]
    """The centre and side of its picture, at the scale of the atlas's pictures."""
    size_mm: float | None = None
    descriptors: dict[str, str] = {}
    embedding: dict[str, list[float]] = {}
    """Its point under each of the atlas's metrics."""
    explained: bool = False
    disagreement: str = ""

    @property
    def box(self) -> Box:
        return Box.around(np.array(self.outline))


def finding_json(finding: Finding, neighbours: Sequence[Neighbour]) -> dict[str, Any]:
    """A finding as `analyze --json` and the API give it."""
    box = finding.box
    facts = {"id", "assessment", "subtlety", "shape", "margins", "density"}
    return {
        "box": [box.left, box.top, box.right, box.bottom],
        **finding.model_dump(mode="json", exclude={"embedding", "square"}),
        "neighbours": [
            {
                **near.entry.model_dump(include=facts),
                "pathology": near.entry.pathology,
                "distance": round(near.distance, 4),
                "similarity": round(near.similarity, 4),
            }
            for near in neighbours
        ],
    }


def breast_score(view_scores: Sequence[float]) -> float:
    """That of its most suspicious view. The mean gained 0.01 of AUC on val, but would dilute a one-view cancer."""
    return max(view_scores)
