"""A synthetic four-view study, for someone with no mammogram at hand."""

import io
from functools import cache

from PIL import Image
from sqlalchemy.orm import Session

from app.intake.filing import receive
from app.intake.sources import Source
from app.site import Site
from app.store.tables import Case, User
from ml.images.phantom import phantom

TITLE = "Synthetic sample"


def add_sample(site: Site, db: Session, reader: User) -> Case:
    sources = [Source.of_stream(f"{TITLE}/{name}", io.BytesIO(content)) for name, content in sample_files().items()]
    (case,) = receive(site, db, sources, reader).cases
    case.synthetic = True
    return case


@cache
def sample_files() -> dict[str, bytes]:
    """A spiculated mass in the left breast, and nothing in the right."""
    files = {}
    for seed, (side, view) in enumerate([("R", "CC"), ("L", "CC"), ("R", "MLO"), ("L", "MLO")]):
        buffer = io.BytesIO()
        pixels, _ = phantom(side, view, mass="spiculated" if side == "L" else "", seed=seed)
        Image.fromarray(pixels).save(buffer, "TIFF")
        files[f"{side}-{view}.tif"] = buffer.getvalue()
    return files
