"""Starting up, a long worklist, and decoding."""

import random
import secrets
from datetime import timedelta
from pathlib import Path
from typing import Any

import pydicom
from sqlalchemy import insert

from app.settings import Settings
from app.site import Site
from app.store.columns import now
from app.store.tables import Case
from ml.images.read import read_image
from scripts.measure_app.common import FULL_SIZE, seconds, study
from tests.support.images import as_jpeg_ls
from tests.support.server import Server, mammolens


def add_cases(server: Server, count: int) -> None:
    site = Site(Settings(data_dir=server.data, database_url=server.environment["MAMMOLENS_DATABASE_URL"] or None))
    rows = [
        {
            "id": secrets.token_hex(8),
            "created": now() - timedelta(minutes=n + 1),
            "title": f"Case {n}",
            "search_text": f"case {n}",
        }
        | {"status": "done", "score": random.random()}
        for n in range(count)
    ]
    with site.session.begin() as db:
        db.execute(insert(Case), rows)


def speed(folder: Path) -> dict[str, Any]:
    server, image = Server(folder), folder / "L-CC.dcm"
    image.write_bytes(study(FULL_SIZE)[image.name])
    found: dict[str, Any] = {"--help": seconds(lambda: mammolens("--help"), 3), "ready to serve": seconds(server.start)}
    try:
        for total, added in ((10_000, 10_000), (100_000, 90_000)):
            add_cases(server, added)
            queries = {
                "newest": {},
                "by score": {"sort": "score"},
                "unread": {"status": "unread"},
                "search": {"text": "nobody"},
            }
            found[f"worklist of {total}"] = {
                name: seconds(lambda query=query: server.api.post("/worklist", data=query).raise_for_status(), 7)  # type: ignore[misc]
                for name, query in queries.items()
            }
    finally:
        server.kill()
    return found | {"decoding over bare pydicom": decoding(image)}


def decoding(path: Path) -> dict[str, float]:
    ratios, copy, plain = {}, path.with_name("copy"), path.read_bytes()
    for name, content in (("uncompressed", plain), ("JPEG-LS", as_jpeg_ls(plain))):
        copy.write_bytes(content)
        ratios[name] = round(
            seconds(lambda: read_image(copy), 5) / seconds(lambda: pydicom.dcmread(copy).pixel_array, 5), 2
        )
    return ratios
