"""The picture of any entry that a reader can see on the map."""

from sqlalchemy.orm import Session

from app.atlas.pictures import picture_path
from app.atlas.site_atlas import SITE_PREFIX, atlas_for
from app.cases import pictures
from app.errors import NotFound
from app.site import Site
from app.store.tables import AtlasEntry, User


def entry_picture(site: Site, db: Session, key: str, reader: User) -> bytes | None:
    """A JPEG, or None if the site does not have this entry's pixels."""
    if key.startswith(SITE_PREFIX):
        if any(entry.id == key for entry in atlas_for(site, db, reader).entries):
            row = db.get_one(AtlasEntry, int(key.removeprefix(SITE_PREFIX))).finding
            assert row.data
            pixels = pictures.pixels_of(site, row.image)
            return pictures.jpeg(pictures.finding_picture(pixels, row.image.display, row.data))
    elif key.isdecimal() and len(key) < 9 and int(key) < len(site.bundle.atlas.entries):
        path = picture_path(site, site.bundle.atlas.entries[int(key)])
        return path.read_bytes() if path.exists() else None
    raise NotFound("There is no such case in the atlas.")
