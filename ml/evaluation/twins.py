"""Copies of an image that must give the same answer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from ml.analysis import Analysis, Analyzer
from ml.arrays import Floats, Integers
from ml.errors import NotAssessable
from ml.images.geometry import resize
from ml.images.mammogram import Look, Mammogram

SHIFT = 5
PADDING = 150
TOLERANCE = 0.03


@dataclass(frozen=True, slots=True)
class Twin:
    make: Callable[[Mammogram], Mammogram]
    matrix: Callable[[int], tuple[tuple[float, float], tuple[float, float]]] = lambda width: ((1, 1), (0, 0))
    """Given the width: the factors and the shift that take a point of the image to the twin."""

    def to_twin(self, points: Floats, width: int) -> Floats:
        factors, shift = self.matrix(width)
        return np.asarray(points) * factors + shift

    def map_back(self, values: Floats, twin: Mammogram, original: Mammogram) -> Floats:
        """A map over the twin, as a map over the original."""
        (across, down), (x, y) = self.matrix(original.values.shape[1])
        matrix = np.array([[across, 0, x + across / 2 - 0.5], [0, down, y + down / 2 - 0.5]])
        whole = resize(values, twin.values.shape[::-1])
        return cv2.warpAffine(whole, matrix, original.values.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _repainted(change: Callable[[Integers], Integers]) -> Callable[[Mammogram], Mammogram]:
    def make(mammogram: Mammogram) -> Mammogram:
        shown = change(mammogram.looks[0].table[mammogram.values])
        return replace(mammogram, values=np.ascontiguousarray(shown, np.uint16), looks=(Look.linear(65535),))

    return make


def _negative(mammogram: Mammogram) -> Mammogram:
    table = mammogram.looks[0].table
    return replace(mammogram, values=len(table) - 1 - mammogram.values, looks=(Look("MONOCHROME1", table[::-1]),))


def _labelled(pixels: Integers) -> Integers:
    """White text in the darkest corner, where a radiographer would put it."""
    height, width = pixels.shape
    tall, wide = height // 16, width // 4
    corners = [(x, y) for x in (0, width - wide) for y in (0, height - 2 * tall)]
    x, y = min(corners, key=lambda at: pixels[at[1] : at[1] + 2 * tall, at[0] : at[0] + wide].mean())
    text = cv2.putText(
        np.zeros(pixels.shape, np.uint8),
        "L MLO",
        (x + wide // 8, y + tall),
        cv2.FONT_HERSHEY_SIMPLEX,
        width / 550,
        (255,),
        1 + width // 250,
    )
    return np.maximum(pixels, text.astype(np.uint16) * 257)


def _noisier(pixels: Integers) -> Integers:
    return np.where(pixels > 0, pixels + np.random.default_rng(0).normal(0, 0.005 * 65535, pixels.shape), 0).clip(
        0, 65535
    )


TWINS: Mapping[str, Twin] = {
    "mirrored": Twin(_repainted(np.fliplr), lambda width: ((-1, 1), (width, 0))),
    "16-bit": Twin(_repainted(lambda pixels: pixels)),
    "MONOCHROME1": Twin(_negative),
    "padded": Twin(_repainted(lambda pixels: np.pad(pixels, PADDING)), lambda _: ((1, 1), (PADDING, PADDING))),
    "twice the size": Twin(
        _repainted(lambda pixels: cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)),
        lambda _: ((2, 2), (0, 0)),
    ),
    "labelled": Twin(_repainted(_labelled)),
}
NEAR_TWINS: Mapping[str, Twin] = {
    "mirrored": TWINS["mirrored"],
    "shifted": Twin(
        _repainted(lambda pixels: np.pad(pixels, ((SHIFT, 0), (SHIFT, 0)))[:-SHIFT, :-SHIFT]),
        lambda _: ((1, 1), (SHIFT, SHIFT)),
    ),
    "noisier": Twin(_repainted(_noisier)),
}
"""Those that maps are compared on. Two of them lose or change a little of the image."""


def twin_scores(analyzer: Analyzer, mammograms: Iterable[Mammogram]) -> dict[str, Any]:
    moves: dict[str, list[tuple[float, bool]]] = {name: [] for name in TWINS}
    for mammogram in mammograms:
        if (original := _analysis(analyzer, mammogram)) is None:
            continue
        for name, twin in TWINS.items():
            other = _analysis(analyzer, twin.make(mammogram))
            moves[name].append(
                (abs(other.score - original.score), _same_top(original, other, twin)) if other else (1, False)
            )
    return {
        name: {
            "images": len(rows),
            "within_0.03": sum(move <= TOLERANCE for move, _ in rows),
            "largest_move": round(max(move for move, _ in rows), 4),
            "same_top_finding": sum(same for _, same in rows),
        }
        for name, rows in moves.items()
        if rows
    }


def _analysis(analyzer: Analyzer, mammogram: Mammogram) -> Analysis | None:
    try:
        return analyzer.analyze(mammogram)
    except NotAssessable:
        return None


def _same_top(original: Analysis, other: Analysis, twin: Twin) -> bool:
    if not (original.findings and other.findings):
        return not (original.findings or other.findings)
    return other.findings[0].box.contains(
        *twin.to_twin(np.array(original.findings[0].centre), original.prepared.frame.stored_size[0])
    )
