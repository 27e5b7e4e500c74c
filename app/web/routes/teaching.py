"""Teaching sets."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from app.errors import Conflict
from app.fields import Line
from app.review import worklist
from app.teaching import sets
from app.teaching.performance import performance
from app.web.context import Db, Here, Reader
from app.web.replies import go, render

router = APIRouter()


@router.get("/teaching")
def page(request: Request, reader: Reader, db: Db) -> Response:
    listed = [
        (name, count, performance(db, name, reader), worklist.first_unread(db, reader, name))
        for name, count in sets.sizes(db).items()
    ]
    return render(request, "teaching.html", sets=listed)


@router.post("/admin/teaching")
def import_set(
    request: Request,
    name: Annotated[Line, Form()],
    split: Annotated[Literal["test", "val", "train", "all"], Form()],
    count: Annotated[int, Form(ge=1, le=200)],
    site: Here,
    reader: Reader,
    db: Db,
) -> Response:
    if site.settings.dataset is None:
        raise Conflict("The server has no dataset folder. Start it with --dataset, or use `mammolens dataset teach`.")
    sets.import_set(site, db, site.settings.dataset, name, reader, split=split, count=count)
    return go(request, "/teaching")
