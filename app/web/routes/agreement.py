"""Readers' ROIs against the overlays, over all cases."""

from dataclasses import fields
from itertools import batched
from operator import attrgetter

from fastapi import APIRouter, Request, Response

from app.access import accounts, audit
from app.agreement import summaries
from app.agreement.measurements import Measurement, Measurements, measurements
from app.cases import disclosure
from app.exports.spreadsheet import to_csv
from app.store.tables import Case
from app.web.context import Db, Here, Reader
from app.web.replies import download, render

router = APIRouter()


@router.get("/agreement")
def page(request: Request, site: Here, reader: Reader, db: Db, everything: bool = False) -> Response:
    found = _shown(site, db, reader, everything=everything)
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
def table(site: Here, reader: Reader, db: Db, everything: bool = False, identified: bool = False) -> Response:
    """Every row says what the table leaves out, so that no cut of it loses that."""
    found = _shown(site, db, reader, everything=everything)
    readers = {user.name: user.id for user in accounts.everyone(db)}
    shared = found.rows if identified else [row.without_identifiers(readers) for row in found.rows]
    columns = [field.name for field in fields(Measurement)]
    cells = attrgetter(*columns)
    rows = [(*cells(row), found.left_out) for row in shared]
    if found.left_out and not rows:
        rows = [(*[""] * len(columns), found.left_out)]
    audit.record(db, reader, "exported the agreement table" + (", with identifiers" if identified else ""))
    return download(to_csv([*columns, "left_out"], rows), "agreement.csv", "text/csv")


def _shown(site: Here, db: Db, reader: Reader, *, everything: bool) -> Measurements:
    found = measurements(db, reader, blind_only=not everything)
    for case_ids in batched({row.case for row in found.rows if not row.blind}, 200, strict=False):
        with site.room.if_possible(db):
            disclosure.begin(db, reader, Case.id.in_(case_ids))
    return found
