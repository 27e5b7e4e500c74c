"""Readers' ROIs against the overlays, over all cases."""

from dataclasses import astuple, fields

from fastapi import APIRouter, Request, Response

from app.access import audit
from app.agreement import measurements as agreement
from app.exports.spreadsheet import to_csv
from app.store.tables import Case
from app.web.context import Db, Reader
from app.web.replies import download, render

router = APIRouter()


@router.get("/agreement")
def page(request: Request, reader: Reader, db: Db, everything: bool = False) -> Response:
    rows = agreement.measurements(db, reader, blind_only=not everything)
    charts = {grouping: agreement.summaries(rows, grouping) for grouping in agreement.GROUPINGS}
    worst = agreement.worst(rows)
    labels = {row.case: db.get_one(Case, row.case).label for row in worst}
    return render(request, "agreement.html", charts=charts, worst=worst, labels=labels, everything=everything)


@router.get("/agreement.csv")
def table(reader: Reader, db: Db, everything: bool = False) -> Response:
    rows = agreement.measurements(db, reader, blind_only=not everything)
    audit.record(db, reader, "exported the agreement table")
    content = to_csv([field.name for field in fields(agreement.Measurement)], map(astuple, rows))
    return download(content, "agreement.csv", "text/csv")
