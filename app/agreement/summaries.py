"""Measurements, grouped for the Agreement page."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from app.agreement.measurements import Measurement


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
    best = {(row.roi, row.blind): row for row in sorted(rows, key=lambda row: row.dice)}
    return sorted(best.values(), key=lambda row: row.dice)[:count]
