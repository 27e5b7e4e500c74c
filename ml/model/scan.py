"""Runs the network over a whole breast, and takes the peaks as candidates."""

from dataclasses import dataclass

import cv2
import numpy as np

from ml.arrays import Floats, Mask
from ml.images.geometry import ellipse, resize
from ml.images.prepare import FRAME_STEP
from ml.model.classes import Classes
from ml.model.runtime import CELL, Runtime

type Turns = tuple[tuple[int, ...], ...]
"""The axes along which each pass flips the breast. The passes are averaged."""

UPRIGHT: Turns = ((),)
BOTH_WAYS: Turns = ((), (0, 1))
FINE = 4
"""The step, in the model's frame, of the grid that outlines are traced on."""
READING_SIGMA = 12
MAX_CANDIDATES = 6
PEAK_DISTANCE = 24


@dataclass(frozen=True, slots=True)
class Scan:
    """Arrays of row, column and channel, with a cell for every 16 x 16 pixels of the model's frame."""

    outputs: Floats
    features: Floats


@dataclass(frozen=True, slots=True)
class Candidate:
    """A place in the model's frame, and what the network says about it."""

    x: float
    y: float
    outline: Floats
    outputs: Floats
    features: Floats


def scan(runtime: Runtime, image: Floats, half_size_share: float = 0, *, turns: Turns = BOTH_WAYS) -> Scan:
    """A pass at half the size has that share in the outputs, as bundles of format 2 were calibrated."""
    answers = runtime(np.stack([np.flip(image, axes) for axes in turns]))
    outputs, features = (
        np.mean([np.flip(view, axes) for view, axes in zip(views, turns, strict=True)], axis=0)
        for views in (answers.outputs, answers.features)
    )
    if half_size_share:
        outputs += half_size_share * (_at_half_size(runtime, image) - outputs)
    return Scan(outputs, features)


def _at_half_size(runtime: Runtime, image: Floats) -> Floats:
    """Outputs on the full-size grid. The breast is turned over, so that this pass errs differently."""
    padded = np.pad(image, [(0, -extent % (2 * FRAME_STEP)) for extent in image.shape])
    height, width = padded.shape
    outputs = runtime(resize(padded, (width // 2, height // 2))[None, ::-1]).outputs[0, ::-1]
    return resize(outputs, (width // CELL, height // CELL))[: image.shape[0] // CELL, : image.shape[1] // CELL]


def reading_weights(cells: tuple[int, ...], x: float, y: float, sigma: float = READING_SIGMA) -> Floats:
    """A Gaussian over a grid of cells, about a point in pixels. Its weights add up to 1."""
    rows, columns = ((np.arange(count) + 0.5) * CELL for count in cells[:2])
    exponent = -((rows[:, None] - y) ** 2 + (columns - x) ** 2) / (2 * sigma**2)
    weights = np.exp(exponent - exponent.max())
    return np.asarray(weights / weights.sum(), np.float32)


def read_at(result: Scan, x: float, y: float, outline: Floats | None = None) -> Candidate:
    """Without an outline, it is a spot the size of a small mass."""
    outline = ellipse(x - 20, y - 20, x + 20, y + 20) if outline is None else outline
    weights = reading_weights(result.outputs.shape, x, y)
    return Candidate(x, y, outline, np.tensordot(weights, result.outputs), np.tensordot(weights, result.features))


def candidates(result: Scan, breast: Mask, classes: Classes) -> list[Candidate]:
    """The strongest peaks of the evidence for a lesion of any kind, each with the region about it."""
    inside = breast[FINE // 2 :: FINE, FINE // 2 :: FINE]
    logits = result.outputs[..., : len(classes.names)]
    presence = cv2.GaussianBlur(resize(classes.presence(logits), inside.shape[::-1]), (0, 0), 1.5)
    presence[~inside] = -np.inf
    reach = 2 * PEAK_DISTANCE // FINE + 1
    peaks = np.argwhere(inside & (presence == cv2.dilate(presence, np.ones((reach, reach), np.uint8))))
    taken = np.zeros(inside.shape, bool)
    found: list[Candidate] = []
    for row, column in sorted(peaks.tolist(), key=lambda at: -presence[at[0], at[1]]):
        # A faint peak is outlined relative to itself, since it may never reach even odds.
        level = min(-0.5, presence[row, column] - 1.2)
        _, parts = cv2.connectedComponents((presence > level).astype(np.uint8))
        region = parts == parts[row, column]
        if (region & taken).any():
            continue
        taken |= region
        y, x = (np.average(np.argwhere(region), axis=0, weights=(presence[region] - level) ** 2) + 0.5) * FINE
        found.append(read_at(result, float(x), float(y), _outline(region)))
        if len(found) == MAX_CANDIDATES:
            break
    return found


def _outline(region: Mask) -> Floats:
    smooth = cv2.resize(cv2.blur(region.astype(np.float32), (3, 3)), None, fx=FINE, fy=FINE)
    contours, _ = cv2.findContours(
        (smooth >= smooth.max() / 2).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return np.asarray(cv2.approxPolyDP(max(contours, key=len), 1.0, True)[:, 0] + 0.5)
