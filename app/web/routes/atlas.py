"""The map of known cases."""

from typing import Any

from fastapi import APIRouter, Request, Response

from app.atlas import similar, site_atlas
from app.cases import pictures
from app.cases.results import model_output
from app.fields import Metric
from app.resources import resource
from app.store.database import fetch
from app.store.tables import Case
from app.web.context import Db, Here, Reader
from app.web.replies import render

router = APIRouter(prefix="/atlas")


@router.get("")
def page(request: Request, site: Here, case: str = "", metric: Metric | None = None) -> Response:
    card = site.bundle.card
    return render(
        request, "atlas/page.html", case_id=case, metric=metric or card.default_metric, classes=card.classes.names
    )


@router.get("/points")
def points(metric: Metric, site: Here, reader: Reader, db: Db) -> list[dict[str, Any]]:
    return similar.map_points(site, site_atlas.atlas_for(site, db, reader), metric)


@router.get("/marks")
def marks(metric: Metric, case: str, site: Here, reader: Reader, db: Db) -> list[dict[str, Any]]:
    """Where a case's findings lie, and the points that they are joined to."""
    output = model_output(fetch(db, Case, case, "case"), reader)
    return [
        {
            "id": mark.row.id,
            "name": mark.name,
            "position": around.position,
            "neighbours": [near.number for near in around.nearest],
        }
        for mark in (output.marks if output else [])
        if (around := similar.neighbourhood(site, db, mark, reader, metric))
    ]


@router.get("/pictures/{key}")
def picture(key: str, site: Here, reader: Reader, db: Db) -> Response:
    if content := pictures.atlas_picture(site, db, key, reader):
        return Response(content, media_type="image/jpeg")
    return Response((resource("static") / "no-picture.svg").read_bytes(), media_type="image/svg+xml")
