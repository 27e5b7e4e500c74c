"""Turns away what is plainly no whole mammogram, by the shape and texture of the region taken for a breast."""

import cv2
import numpy as np

from ml.errors import NotAssessable
from ml.images.breast import solidity
from ml.images.prepare import BREAST_SIDE, Prepared

MIN_BREAST_SIDE = 120
BLACK_AIR = 0.03
USUAL = {
    "filling": (0.4, 0.9),
    "tallness": (1.12, 7),
    "solidity": (0.75, 2),
    "wall": (0.72, 2),
    "taper": (0, 0.47),
    "slope": (0.33, 2.6),
    "edginess": (2.5, 7),
    "air": (0, 0.3),
}
"""Nearly all images of CBIS-DDSM, MIAS and CDD-CESM lie within each range."""
NEVER = {"tallness": (0.8, 12), "taper": (0, 0.85), "slope": (0.15, 3.5), "edginess": (1.5, 14)}
"""None of them lies outside these."""
BOXY = {"filling", "tallness", "taper"}
"""A breast that overflows the detector is unusual in all of these at once."""
CROP = {"tallness": 1.2, "slope": 0.9}
"""A crop at the skin line is under both. A whole breast that is as squat has a finer texture."""


def check_plausible(prepared: Prepared) -> None:
    """A film's edge or label can put one trait out of range, but hardly ever two."""
    found = traits(prepared)
    unusual = {name for name, (low, high) in USUAL.items() if not low <= found[name] <= high}
    if found["air"] < BLACK_AIR and unusual <= BOXY:
        unusual = set()
    impossible = any(not low <= found[name] <= high for name, (low, high) in NEVER.items())
    if impossible or len(unusual) > 1 or all(found[name] < limit for name, limit in CROP.items()):
        raise NotAssessable(
            "it does not look like an upright view of a whole breast against a dark background. "
            "Crops, photographs and other kinds of X-ray can't be judged"
        )
    if BREAST_SIDE / prepared.frame.scale < MIN_BREAST_SIDE:
        raise NotAssessable("it is too small to show a lesion; use the image at its full resolution")


def traits(prepared: Prepared) -> dict[str, float]:
    breast = prepared.breast[::2, ::2].astype(np.uint8)
    left, top, width, height = cv2.boundingRect(breast)
    tight, area = breast[top : top + height, left : left + width], float(breast.sum())
    core = cv2.erode(breast, np.ones((15, 15), np.uint8)).astype(bool)
    slopes = np.hypot(*(cv2.Sobel(prepared.image, cv2.CV_32F, *axis)[::2, ::2][core] for axis in ((1, 0), (0, 1))))
    typical, steep = np.percentile(slopes, [50, 98])
    return {
        "filling": area / tight.size,
        "tallness": height / width,
        "solidity": solidity(breast),
        # A breast has one straight side, the chest wall, and narrows away from it.
        "wall": float(np.mean(tight.argmax(axis=1) < 0.12 * width)),
        "taper": float(tight[:, int(0.92 * width) :].mean() / tight[:, : max(1, width // 4)].mean()),
        # Tissue has texture everywhere. Photographs and bones have flat areas and hard edges.
        "slope": float(typical),
        "edginess": float(steep / max(typical, 1e-6)),
        "air": prepared.air,
    }
