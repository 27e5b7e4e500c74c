"""How the app bears many ROIs and many cases."""

import itertools
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import insert, select

from app.settings import Settings
from app.site import Site
from app.store.tables import Case, Image, Result, Roi, Truth
from scripts.measure_app.common import BOX, seconds
from tests.support.images import png
from tests.support.server import Server

CASES = 5000


def growth(folder: Path) -> dict[str, Any]:
    with Server(folder) as server:
        other = {"Authorization": f"Bearer {server.run('token', 'other').stdout.strip()}"}
        server.run("user", "set", "script", "administrator")
        few, many = (_overlaps(server, other, count) for count in (10, 100))
        case = server.finished(server.upload({"L-CC.png": png(seed=3)}))
        server.api.put(f"/api/v1/images/{case['images'][0]['id']}/rois/a-first-roi", json=BOX).raise_for_status()
        _multiply(server, case["id"])
        own = server.finished(server.upload({"L-CC.png": png(seed=4)}))["images"][0]["id"]

        saves = itertools.count()

        def save() -> None:
            body = BOX | {"version": (version := next(saves)), "note": str(version)}
            server.api.put(f"/api/v1/images/{own}/rois/another-roi", json=body, headers=other).raise_for_status()

        def export() -> None:
            with server.api.stream("GET", "/admin/dataset.zip", timeout=600) as reply:
                for count, _ in enumerate(reply.raise_for_status().iter_bytes(2**20)):
                    if count == 50:
                        break

        work: dict[str, Callable[[], Any]] = {
            "dataset export": export,
            "backup": lambda: server.run("backup", folder / "backup").check_returncode(),
            "Agreement": lambda: server.api.get("/agreement?everything=true", timeout=600).raise_for_status(),
            "Agreement as CSV": lambda: server.api.get("/agreement.csv?everything=true").raise_for_status(),
            "500 cases through the API": lambda: server.api.get("/api/v1/cases?limit=500").raise_for_status(),
        }
        usual = seconds(save, 15)
        return {
            "overlaps of 10 and 100 ROIs, and their ratio": [few, many, round(many / few, 1)],
            "an ROI's save": usual,
            f"the longest that it was held up, with {CASES} cases, by": {
                name: round(_slowest(save, during) - usual, 3) for name, during in work.items()
            },
        }


def _overlaps(server: Server, other: dict[str, str], count: int) -> float:
    case, rng = server.finished(server.upload({"L-CC.png": png(seed=count)})), np.random.default_rng(0)
    for number in range(count):
        corner = rng.uniform(50, 500, 2)
        body = {"shape": "ellipse", "points": [corner.tolist(), (corner + rng.uniform(20, 120, 2)).tolist()]}
        url = f"/api/v1/images/{case['images'][0]['id']}/rois/{secrets.token_hex(8)}"
        server.api.put(url, json=body, headers=other if number % 2 else None).raise_for_status()
    return seconds(lambda: server.api.get(f"/cases/{case['id']}/overlaps").raise_for_status(), 7)


def _multiply(server: Server, case_id: str) -> None:
    """Copies of one case's rows, each with a truth and an ROI. They share its original."""
    site = Site(Settings(data_dir=server.data, database_url=server.environment["MAMMOLENS_DATABASE_URL"] or None))
    with site.session.begin() as db:

        def copies(table: Any, condition: Any, changes: list[dict[str, Any]]) -> list[Any]:
            row = dict(db.execute(select(table.__table__).where(condition)).mappings().first() or {})
            rows = [{name: value for name, value in row.items() if name != "id"} | change for change in changes]
            return list(db.scalars(insert(table).returning(table.id, sort_by_parameter_order=True), rows))

        first = db.scalars(select(Image.id).filter_by(case_id=case_id)).one()
        cases = copies(Case, Case.id == case_id, [{"id": secrets.token_hex(8)} for _ in range(CASES)])
        truths = copies(
            Truth, Truth.id == 0, [{"case_id": key, "malignant": False, "source": "biopsy"} for key in cases]
        )
        changes = [{"case_id": case, "truth_id": truth} for case, truth in zip(cases, truths, strict=True)]
        images = copies(Image, Image.id == first, changes)
        copies(Result, Result.image_id == first, [{"image_id": key, "maps": None} for key in images])
        copies(Roi, Roi.image_id == first, [{"image_id": key, "id": secrets.token_hex(8)} for key in images])


def _slowest(save: Callable[[], None], during: Callable[[], Any]) -> float:
    times = []
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(during)
        while not (work.done() and times):
            times.append(seconds(save))
            time.sleep(0.02)
        work.result()
    return max(times)
