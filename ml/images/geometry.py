"""Coordinates. They are continuous: pixel (i, j) covers x from j to j + 1 and y from i to i + 1."""

from dataclasses import dataclass

import cv2
import numpy as np

from ml.arrays import Floats, Mask


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle in stored-image pixels, origin top left, end exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, points: Floats) -> Box:
        (left, top), (right, bottom) = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
        return cls(int(left), int(top), int(right), int(bottom))

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def longest_side(self) -> int:
        return max(self.right - self.left, self.bottom - self.top)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def contains(self, x: float, y: float) -> bool:
        return bool(self.left <= x < self.right and self.top <= y < self.bottom)


@dataclass(frozen=True, slots=True)
class Frame:
    """The map between a stored image and the model's frame: a mirror, a scale and a shift."""

    stored_size: tuple[int, int]
    """Width and height of the stored image."""
    size: tuple[int, int]
    """Width and height of the model's frame."""
    scale: float
    """Model pixels to a stored pixel."""
    mirrored: bool
    origin: tuple[float, float]
    """Where the frame's top left corner lies in the stored image."""

    @property
    def _factors(self) -> Floats:
        return np.array([-self.scale if self.mirrored else self.scale, self.scale])

    def to_model(self, points: Floats) -> Floats:
        return (np.asarray(points) - self.origin) * self._factors

    def to_stored(self, points: Floats) -> Floats:
        return np.asarray(points) / self._factors + self.origin

    def image_to_model(self, image: Floats, covers: Box | None = None) -> Floats:
        """Resample an array that covers the stored image, or a part of it, at any resolution."""
        covers = covers or Box(0, 0, *self.stored_size)
        extent = np.array([covers.right - covers.left, covers.bottom - covers.top])
        factors = self._factors * extent / image.shape[::-1]
        return _warp(image, factors, self.to_model(np.array([covers.left, covers.top])), self.size)

    def map_to_stored(self, values: Floats, size: tuple[int, int]) -> Floats:
        """Resample an array that covers the model's frame onto a grid over the whole stored image."""
        to_grid = np.array(size) / self.stored_size
        factors = to_grid / self._factors * self.size / values.shape[::-1]
        return _warp(values, factors, to_grid * self.origin, size)


def _warp(image: Floats, factors: Floats, shift: Floats, size: tuple[int, int]) -> Floats:
    # OpenCV puts pixel centres on whole numbers; we put them on halves.
    x, y = shift + factors / 2 - 0.5
    matrix = np.array([[factors[0], 0, x], [0, factors[1], y]])
    return cv2.warpAffine(image.astype(np.float32, copy=False), matrix, size, flags=cv2.INTER_LINEAR)


def fit_within(size: tuple[int, int], longest: int) -> tuple[int, int]:
    """The same shape with its longest side at `longest`."""
    factor = longest / max(size)
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def resize(image: Floats, size: tuple[int, int]) -> Floats:
    shrinking = size[0] < image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def cut(image: Floats, x: float, y: float, side: int) -> Floats:
    """The square centred on a point, zero where it leaves the image."""
    return _warp(image, np.ones(2), side / 2 - np.array([x, y]), (side, side))


def paste(square: Floats, x: float, y: float, size: tuple[int, int]) -> Floats:
    """The inverse of `cut`: a blank image of `size` that holds the square."""
    return _warp(square, np.ones(2), np.array([x, y]) - len(square) / 2, size)


def ellipse(left: float, top: float, right: float, bottom: float) -> Floats:
    """The polygon of the ellipse that fills a box."""
    turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return np.asarray((np.c_[np.cos(turn), np.sin(turn)] + 1) / 2 * (right - left, bottom - top) + (left, top))


def fill_polygon(points: Floats, size: tuple[int, int]) -> Mask:
    """The pixels of a grid that a polygon covers at least half of; for a sliver, those it covers most."""
    low = np.floor(points.min(axis=0)).clip(0, np.array(size) - 1).astype(int)
    width, height = (np.ceil(points.max(axis=0)).astype(int).clip(low + 1, size) - low).tolist()
    # OpenCV also fills every pixel that an edge touches, so it draws on a finer grid.
    fine = int(np.clip(2048 // max(width, height), 1, 8))
    canvas = np.zeros((height * fine, width * fine), np.uint8)
    cv2.fillPoly(canvas, [np.round(((points - low) * fine - 0.5) * 16).astype(np.int32)], (255,), shift=4)
    cover = resize(canvas, (width, height))
    mask = np.zeros(size[::-1], bool)
    mask[low[1] : low[1] + height, low[0] : low[0] + width] = cover >= np.clip(cover.max(), 1, 128)
    return mask
