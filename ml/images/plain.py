"""Reads PNG, JPEG and TIFF."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from ml.arrays import Integers
from ml.errors import UnsupportedImage
from ml.images.limits import check_size
from ml.images.mammogram import Header, Look, Mammogram
from ml.images.naming import side_and_view

FORMATS = ("PNG", "JPEG", "TIFF")
WHITE_IS_ZERO = 0

# Our own limit is checked from the header, before any pixel is decoded.
Image.MAX_IMAGE_PIXELS = None


def probe_plain(path: Path, name: str) -> tuple[Header, tuple[int, int]]:
    with Image.open(path, formats=FORMATS) as file:
        check_size(name, *file.size)
        if (pages := getattr(file, "n_frames", 1)) > 1 and file.format != "MPO":
            raise UnsupportedImage(f"{name} holds {pages} frames. Save each 2D view as its own file.")
        return Header(*side_and_view(name)), file.size


def read_plain(path: Path, name: str) -> Mammogram:
    header, _ = probe_plain(path, name)
    with Image.open(path, formats=FORMATS) as file:
        # Pillow undoes WhiteIsZero at 8 bits only.
        negative = (
            file.mode.startswith("I") and file.getexif().get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO
        )
        ImageOps.exif_transpose(file, in_place=True)
        # convert() would clip the deep modes to white.
        grey = file.mode in ("L", "F") or file.mode.startswith("I")
        values, header = grey_values(np.asarray(file if grey else file.convert("RGB")), header)
    look = Look.linear(255 if values.dtype == np.uint8 else int(values.max()))
    return Mammogram(name, values, (replace(look, table=look.table[::-1]) if negative else look,), header)


def grey_values(pixels: Integers, header: Header) -> tuple[Integers, Header]:
    """One unsigned channel of up to 16 bits, and the header with a refusal if the picture is in colour."""
    if pixels.ndim == 3:
        if (np.ptp(pixels[::8, ::8], axis=2) > 0.1 * pixels.max()).mean() > 0.1:
            header = replace(header, refusal="it is a colour picture")
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), header
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False), header
    wide = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    return ((wide - wide.min()) * (65535 / max(float(np.ptp(wide)), 1e-12))).round().astype(np.uint16), header
