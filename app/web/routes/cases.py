"""The reading room, and changes to a case as a whole."""

from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from app.access import audit
from app.cases import changes as cases
from app.cases.results import model_output
from app.fields import Line
from app.jobs import queue
from app.review import worklist
from app.teaching import sets as teaching
from app.web.context import Db, Here, Reader, StoredCase
from app.web.replies import go, render
from app.web.room import room_state
from ml.images.naming import VIEWS

router = APIRouter(prefix="/cases/{case_id}")


@router.get("")
def room(request: Request, case: StoredCase, reader: Reader, db: Db) -> Response:
    audit.record_view(db, reader, case.id)
    queue.hurry(db, case)
    others, deletable = cases.other_studies(db, case), cases.may_delete(case, reader)
    return render(request, "room/page.html", case=case, others=others, deletable=deletable, views=VIEWS)


@router.get("/state")
def state(case: StoredCase, reader: Reader, db: Db) -> dict[str, Any]:
    audit.record_view(db, reader, case.id)
    return room_state(case, reader)


@router.get("/findings")
def findings(request: Request, case: StoredCase, reader: Reader) -> Response:
    known = [(image, lesion) for image in case.views for lesion in teaching.known_lesions(image, reader)]
    return render(request, "room/_findings.html", case=case, output=model_output(case, reader), known=known)


@router.get("/next")
def next_case(request: Request, case: StoredCase, reader: Reader, db: Db) -> Response:
    following = worklist.next_unread(db, reader, case)
    return go(request, f"/cases/{following.id}" if following else "/teaching" if case.teaching_set else "/")


@router.post("/details")
def describe(
    request: Request,
    case: StoredCase,
    reader: Reader,
    db: Db,
    title: Annotated[Line, Form()] = "",
    patient_id: Annotated[Line, Form()] = "",
    study_date: Annotated[date | None, Form()] = None,
) -> Response:
    cases.describe(db, case, reader, title=title, patient_id=patient_id, study_date=study_date)
    return go(request, f"/cases/{case.id}")


@router.post("/release")
def release(request: Request, case: StoredCase, reader: Reader, db: Db) -> Response:
    cases.release(db, case, reader)
    return go(request, f"/cases/{case.id}")


@router.post("/analysis")
def analyse_again(request: Request, case: StoredCase, reader: Reader, db: Db) -> Response:
    cases.analyse_again(db, case, reader)
    return go(request, f"/cases/{case.id}")


@router.delete("")
def delete(request: Request, case: StoredCase, site: Here, reader: Reader, db: Db) -> Response:
    cases.remove(site, db, case, reader)
    return go(request, "/")
