"""Pictures of a site's images, for the viewer, the cards and the report."""

import time

import cv2
import numpy as np
from sqlalchemy.orm import Session

from app.atlas.pictures import picture_path
from app.atlas.site_atlas import SITE_PREFIX, atlas_for
from app.errors import NotFound, NotReady
from app.jobs import queue
from app.site import Site
from app.store.pixels import Pixels, load_pixels
from app.store.tables import AtlasEntry, FindingRow, Image, User
from ml.arrays import Floats, Integers, Mask
from ml.explain.colours import blended, coloured
from ml.images.geometry import fill_polygon, fit_within
from ml.similar.pictures import cut_square, picture

WAIT_SECONDS = 20


def pixels_of(site: Site, image: Image) -> Pixels:
    """From the cache. If they have been swept from it, the worker is asked to decode them again."""
    if not image.display:
        raise NotFound(image.error or "This view has not been decoded yet.")
    if pixels := load_pixels(site.folder, image.digest):
        return pixels
    with site.session.begin() as db:
        if not queue.holds(db, "pixels", image):
            queue.add(db, "pixels", db.get_one(Image, image.id))
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.05)
        if pixels := load_pixels(site.folder, image.digest):
            return pixels
    raise NotReady("The worker has not decoded this view yet. Try again in a moment.")


def breast_region(image: Image, size: tuple[int, int]) -> Mask:
    """Burnt-in labels lie outside it. Empty for an image in which no breast was found."""
    if "breast" not in image.display:
        return np.zeros(size[::-1], bool)
    return fill_polygon(np.array(image.display["breast"]) * size / image.size, size)


def finding_picture(site: Site, row: FindingRow) -> Integers:
    """The breast alone, so that no burnt-in label shows, and not flipped."""
    pixels, square = pixels_of(site, row.image), row.data["square"]
    size = fit_within(row.image.size, 768)
    inside = cut_square(breast_region(row.image, size), square, size[0] / row.image.width) > 0.5
    return np.asarray(picture(pixels.values, pixels.tables[0], square) * inside)


def with_overlay(grey: Integers, row: FindingRow, values: Floats, threshold: float) -> Integers:
    """A finding's picture under its part of a map. The threshold is a share of that part's peak."""
    part = cut_square(values, row.data["square"], values.shape[1] / row.image.width)
    return blended(grey, coloured(part, threshold))


def atlas_picture(site: Site, db: Session, key: str, reader: User) -> bytes | None:
    """A JPEG, or None if the site does not have this entry's pixels."""
    if key.startswith(SITE_PREFIX):
        if any(entry.id == key for entry in atlas_for(site, db, reader).entries):
            return jpeg(finding_picture(site, db.get_one(AtlasEntry, int(key.removeprefix(SITE_PREFIX))).finding))
    elif key.isdecimal() and len(key) < 9 and int(key) < len(site.bundle.atlas.entries):
        path = picture_path(site, site.bundle.atlas.entries[int(key)])
        return path.read_bytes() if path.exists() else None
    raise NotFound("There is no such case in the atlas.")


def jpeg(pixels: Integers) -> bytes:
    return cv2.imencode(".jpg", _for_opencv(pixels), (cv2.IMWRITE_JPEG_QUALITY, 93))[1].tobytes()


def png(pixels: Integers) -> bytes:
    return cv2.imencode(".png", _for_opencv(pixels))[1].tobytes()


def _for_opencv(pixels: Integers) -> Integers:
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
