"""Readers' ROIs against the overlays, over all cases."""

from dataclasses import astuple, fields

from fastapi import APIRouter, Request, Response

from app.access import audit
from app.agreement import summaries
from app.agreement.measurements import Measurement, measurements
from app.exports.spreadsheet import to_csv
from app.store.tables import Case
from app.web.context import Db, Reader
from app.web.replies import download, render

router = APIRouter()


@router.get("/agreement")
def page(request: Request, reader: Reader, db: Db, everything: bool = False) -> Response:
    found = measurements(db, reader, blind_only=not everything)
    worst = summaries.worst(found.rows)
    return render(
        request,
        "agreement.html",
        charts={grouping: summaries.summaries(found.rows, grouping) for grouping in summaries.GROUPINGS},
        worst=worst,
        labels={row.case: db.get_one(Case, row.case).label for row in worst},
        left_out=found.left_out,
        everything=everything,
    )


@router.get("/agreement.csv")
def table(reader: Reader, db: Db, everything: bool = False) -> Response:
    """Every row says what the table leaves out, so that no cut of it loses that."""
    found = measurements(db, reader, blind_only=not everything)
    audit.record(db, reader, "exported the agreement table")
    columns = [field.name for field in fields(Measurement)]
    rows = [(*astuple(row), found.left_out) for row in found.rows]
    if found.left_out and not rows:
        rows = [(*[""] * len(columns), found.left_out)]
    return download(to_csv([*columns, "left_out"], rows), "agreement.csv", "text/csv")
