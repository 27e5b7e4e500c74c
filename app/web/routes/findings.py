"""One finding: its explanations, neighbours and verdict."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from app.atlas import similar, site_atlas
from app.atlas.pictures import picture_path
from app.cases import pictures
from app.cases.results import marked_finding, view_output
from app.errors import NotFound
from app.fields import Metric, Overlay
from app.jobs import queue
from app.review import findings
from app.web.context import Db, Here, Reader, StoredFinding
from app.web.replies import announce, go, render

router = APIRouter()


@router.get("/findings/{finding_id}")
def detail(
    request: Request, row: StoredFinding, site: Here, reader: Reader, db: Db, metric: Metric | None = None
) -> Response:
    mark = marked_finding(row, reader)
    around = similar.neighbourhood(site, db, mark, reader, metric)
    unpictured = around and any(
        near.entry.image and not picture_path(site, near.entry).exists() for near in around.nearest
    )
    return render(
        request,
        "room/_finding.html",
        mark=mark,
        around=around,
        unpictured=unpictured,
        placing=not around and queue.holds(db, "place", row.image),
        entry=site_atlas.entry_of(db, row),
        facts=similar.facts,
        picture_key=similar.picture_key,
    )


@router.get("/findings/{finding_id}/picture")
def picture(row: StoredFinding, site: Here, reader: Reader, overlay: Overlay | None = None) -> Response:
    mark = marked_finding(row, reader)
    if mark.finding is None:
        raise NotFound("This spot has no answer yet.")
    pixels = pictures.finding_picture(site, row)
    if overlay:
        view = view_output(row.image, reader)
        pixels = pictures.with_overlay(
            pixels, row, view.map(overlay, mark if row.asker_id else None), view.thresholds[overlay]
        )
    return Response(pictures.jpeg(pixels), media_type="image/jpeg")


@router.post("/findings/{finding_id}/verdict")
def judge(
    row: StoredFinding, verdict: Annotated[Literal["accept", "reject", "clear"], Form()], reader: Reader, db: Db
) -> Response:
    findings.judge(db, row, reader, {"accept": True, "reject": False}.get(verdict))
    return announce(Response(status_code=204), "case-changed")


@router.delete("/findings/{finding_id}")
def withdraw(row: StoredFinding, reader: Reader, db: Db) -> Response:
    findings.withdraw(db, row, reader)
    return announce(Response(status_code=204), "case-changed")


@router.post("/admin/findings/{finding_id}/atlas")
def confirm(
    row: StoredFinding, confirmation: Annotated[site_atlas.Confirmation, Form()], reader: Reader, db: Db
) -> Response:
    site_atlas.confirm(db, row, reader, confirmation)
    return announce(Response(status_code=204), "finding-changed")


@router.delete("/admin/findings/{finding_id}/atlas")
def take_out(request: Request, row: StoredFinding, reader: Reader, db: Db) -> Response:
    site_atlas.confirm(db, row, reader, site_atlas.Confirmation())
    return go(request, "/admin/labelling")
