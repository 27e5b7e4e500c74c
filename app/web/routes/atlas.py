"""The map of known cases."""

from fastapi import APIRouter, Request, Response

from app.atlas import gallery, similar, site_atlas
from app.exports.case_json import Json
from app.fields import Metric
from app.resources import resource
from app.review.view import case_view, with_neighbours
from app.web.context import Db, Door, Here, Reader
from app.web.replies import render

router = APIRouter(prefix="/atlas")


@router.get("")
def page(request: Request, site: Here, case: str = "", metric: Metric | None = None) -> Response:
    card = site.bundle.card
    return render(
        request, "atlas/page.html", case_id=case, metric=metric or card.default_metric, classes=card.classes.names
    )


@router.get("/points")
def points(metric: Metric, site: Here, reader: Reader, db: Db) -> list[Json]:
    return similar.map_points(site, site_atlas.atlas_for(site, db, reader), metric)


@router.get("/marks")
def marks(case: str, metric: Metric, door: Door, site: Here, reader: Reader, db: Db) -> list[Json]:
    """Where a case's findings lie, and the points that they are joined to."""
    seen = case_view(db, door.case(case), reader)
    return [
        {
            "id": mark.id,
            "name": mark.name,
            "position": mark.around.position,
            "neighbours": [near.number for near in mark.around.nearest],
        }
        for mark in with_neighbours(site, db, seen, reader, metric).marks
        if mark.around
    ]


@router.get("/pictures/{key}")
def picture(key: str, door: Door, site: Here, reader: Reader, db: Db) -> Response:
    if row := gallery.site_finding(site, db, key, reader):
        door.enter(row.image.case_id)
    if content := gallery.site_picture(site, row) if row else gallery.bundle_picture(site, key):
        return Response(content, media_type="image/jpeg")
    return Response((resource("static") / "no-picture.svg").read_bytes(), media_type="image/svg+xml")
