"""How good one finding's maps were, and the means over many. It needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ml.metrics.intervals import mean_of


@dataclass(frozen=True, slots=True)
class Quality:
    patient: str
    image: str
    measures: dict[str, dict[str, float]]
    """By measure, and then by map."""


def summary(qualities: Sequence[Quality]) -> dict[str, Any]:
    means = {
        measure: {name: mean_of([(one.patient, one.measures[measure][name]) for one in qualities]) for name in maps}
        for measure, maps in qualities[0].measures.items()
    }
    return {"findings": len(qualities), **means}
