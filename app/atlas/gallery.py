"""The picture of any entry that a reader can see on the map."""

from sqlalchemy.orm import Session

from app.atlas.pictures import picture_path
from app.atlas.site_atlas import SITE_PREFIX, atlas_for
from app.cases import pictures
from app.errors import NotFound
from app.site import Site
from app.store.tables import AtlasEntry, FindingRow, User


def site_finding(site: Site, db: Session, key: str, reader: User) -> FindingRow | None:
    """None unless the key names one of the site's own entries that this reader may see."""
    if key.startswith(SITE_PREFIX) and any(entry.id == key for entry in atlas_for(site, db, reader).entries):
        return db.get_one(AtlasEntry, int(key.removeprefix(SITE_PREFIX))).finding
    return None


def site_picture(site: Site, row: FindingRow) -> bytes:
    image = row.image
    assert row.data
    return pictures.jpeg(
        pictures.finding_picture(pictures.pixels_of(site, image), image.display, row.data, image.redaction)
    )


def bundle_picture(site: Site, key: str) -> bytes | None:
    """A JPEG, or None if the site does not have this entry's pixels."""
    if not (key.isdecimal() and len(key) < 9 and int(key) < len(site.bundle.atlas.entries)):
        raise NotFound("There is no such case in the atlas.")
    path = picture_path(site, site.bundle.atlas.entries[int(key)])
    return path.read_bytes() if path.exists() else None
