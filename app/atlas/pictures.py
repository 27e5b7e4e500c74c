"""Pictures of the bundle's known cases, which are cut from a dataset folder into the data folder."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image

from app.site import Site
from ml.arrays import Integers
from ml.bundles import file_digest
from ml.errors import InputError
from ml.images.decoder import Decoder
from ml.similar.atlas import Entry
from ml.similar.pictures import picture


def picture_path(site: Site, entry: Entry) -> Path:
    return site.folder.pictures / f"{hashlib.sha256(repr((entry.digest, entry.square)).encode()).hexdigest()[:24]}.jpg"


def save_picture(site: Site, entry: Entry, pixels: Integers) -> None:
    with site.folder.writing(picture_path(site, entry)) as file:
        Image.fromarray(pixels).save(file, "JPEG", quality=88)


def cut_missing_pictures(site: Site, decoder: Decoder) -> Iterator[bool]:
    """One picture at each step, so that the worker can do it between jobs."""
    if site.settings.dataset is None:
        return
    for entry in site.bundle.atlas.entries:
        source = site.settings.dataset / entry.image
        # Another dataset may use the same file names, and its pixels would be the wrong lesion's.
        if not picture_path(site, entry).exists() and source.is_file() and file_digest(source).startswith(entry.digest):
            with suppress(InputError):
                mammogram = decoder.read(source)
                save_picture(site, entry, picture(mammogram.values, mammogram.looks[0].table, entry.square))
            yield True
