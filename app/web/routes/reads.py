"""A case's reads, its truth, and its ROIs' overlap scores."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from app.cases import overlaps, truth
from app.cases.results import is_revealed, model_output
from app.fields import Share
from app.review import reads, rois
from app.web.context import Db, Reader, StoredCase
from app.web.replies import announce, render

router = APIRouter(prefix="/cases/{case_id}")


@router.get("/read")
def read_panel(request: Request, case: StoredCase, reader: Reader) -> Response:
    mine = reads.own(case, reader)
    return render(
        request,
        "room/_read.html",
        case=case,
        reads=reads.visible(case, reader),
        latest=mine[-1] if mine else None,
        kind=reads.next_kind(case, reader),
        stamp=reads.stamp(case, reader),
    )


@router.post("/read")
def save_read(
    request: Request, case: StoredCase, assessment: Annotated[reads.Assessment, Form()], reader: Reader, db: Db
) -> Response:
    reads.save(db, case, reader, assessment)
    return announce(read_panel(request, case, reader), "case-changed")


@router.get("/truth")
def truth_panel(request: Request, case: StoredCase, reader: Reader) -> Response:
    values = {
        "truths": truth.visible(case, reader),
        "rois": rois.visible(case, reader),
        "revealed": is_revealed(case, reader),
    }
    return render(request, "room/_truth.html", status=200, case=case, **values)


@router.post("/truth")
def save_truth(
    request: Request, case: StoredCase, outcome: Annotated[truth.Outcome, Form()], reader: Reader, db: Db
) -> Response:
    truth.record(db, case, reader, outcome)
    return truth_panel(request, case, reader)


@router.get("/overlaps")
def overlap_panel(
    request: Request, case: StoredCase, reader: Reader, threshold: Annotated[Share | None, Query()] = None
) -> Response:
    output = model_output(case, reader)
    return render(
        request,
        "room/_overlaps.html",
        scored=overlaps.table(rois.visible(case, reader), output, threshold),
        output=output,
    )
