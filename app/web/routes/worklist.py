"""The list of cases. Searching is a POST, so that no name reaches a URL."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from app.intake.sample import add_sample
from app.review import worklist
from app.teaching import sets
from app.web.context import Db, Here, Reader
from app.web.replies import go, render

router = APIRouter()


@router.get("/")
def page(request: Request, reader: Reader, db: Db) -> Response:
    query = worklist.Search()
    entries, more = worklist.search(db, reader, query)
    return render(request, "worklist/page.html", entries=entries, more=more, query=query, sets=sets.sizes(db))


@router.post("/worklist")
def rows(request: Request, query: Annotated[worklist.Search, Form()], reader: Reader, db: Db) -> Response:
    entries, more = worklist.search(db, reader, query)
    return render(request, "worklist/_rows.html", entries=entries, more=more, query=query)


@router.post("/sample")
def sample(request: Request, site: Here, reader: Reader, db: Db) -> Response:
    return go(request, f"/cases/{add_sample(site, db, reader).id}")
