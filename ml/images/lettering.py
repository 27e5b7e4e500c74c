"""Finds text that is burnt into a picture: a row of like-sized, evenly inked, sharp marks, which tissue never is."""

import cv2
import numpy as np

from ml.arrays import Integers, Mask

SIDE = 1600
"""The longest side to look at."""
STROKE = 15
"""Wider than a letter's stroke."""
HEIGHTS = 7, 130
MIN_CONTRAST = 24
MAX_UNEVENNESS = 3
IN_A_ROW = 3


def has_lettering(grey: Integers, region: Mask) -> bool:
    """In a region of an 8-bit picture: light or dark, and running across or down."""
    sizes = (grey, region), (grey[::3, ::3], region[::3, ::3])  # The second is for large letters.
    return any(_has_row(_glyphs(picture, within)) for one, within in sizes for picture in (one, 255 - one))


def _glyphs(grey: Integers, region: Mask) -> Integers:
    """The left, top, width and height of each light mark that could be a letter."""
    raised = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((STROKE, STROKE), np.uint8))
    # Ink replaces the tissue, so it is as bright as the brightest thing near it, all along a stroke.
    brightest = cv2.dilate(grey, np.ones((STROKE, STROKE), np.uint8))
    ink = (raised >= MIN_CONTRAST) & (brightest - grey <= raised // 2) & region
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    longest = boxes[:, 2:4].max(axis=1)
    found = []
    for number in np.flatnonzero((longest >= HEIGHTS[0]) & (longest <= HEIGHTS[1])):
        left, top, width, height, _ = boxes[number]
        window = slice(top, top + height), slice(left, left + width)
        if number and _is_inked(grey[window], raised[window], labels[window] == number):
            found.append(boxes[number, :4])
    return np.array(found).reshape(-1, 4)


def _is_inked(grey: Integers, raised: Integers, mark: Mask) -> bool:
    """Its brightest third is flat, for its contrast. Calcium and ligaments fade from a peak."""
    peak, third = np.percentile(grey[mark], [97, 67])
    return bool(peak - third <= max(MAX_UNEVENNESS, 0.1 * np.median(raised[mark])) and mark.sum() >= 12)


def _has_row(glyphs: Integers) -> bool:
    for left, top, width, height in (glyphs.T, glyphs[:, [1, 0, 3, 2]].T):
        tall = np.maximum(height[:, None], height)
        gap = left - (left + width)[:, None]
        bottom = top + height
        level = np.minimum(abs(top[:, None] - top), abs(bottom[:, None] - bottom)) <= 0.12 * tall
        alike = np.minimum(height[:, None], height) >= np.maximum(0.65 * tall, HEIGHTS[0])
        follows = level & alike & (left > left[:, None]) & (gap >= -0.2 * tall) & (gap <= 0.7 * tall)
        ends = np.ones(len(left), bool)
        for _ in range(IN_A_ROW - 1):
            ends = follows[ends].any(axis=0)
        if ends.any():
            return True
    return False
