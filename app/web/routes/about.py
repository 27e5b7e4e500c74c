"""Pages about the product itself: its model, its API and its health."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import func, select

from app.store.tables import Case, Job, Lock
from app.web.context import Db, Here
from app.web.replies import render
from ml.bundles import FIGURES

router = APIRouter()


@router.get("/healthz")
def health(db: Db) -> dict[str, str]:
    db.scalar(select(Lock.id))
    return {"status": "ok"}


@router.get("/metrics")
def metrics(db: Db) -> Response:
    lines = []
    for name, column in (("mammolens_cases", Case.status), ("mammolens_jobs", Job.stage)):
        lines.append(f"# TYPE {name} gauge")
        counts = db.execute(select(column, func.count()).group_by(column))
        lines += [f'{name}{{{column.key}="{label}"}} {count}' for label, count in counts]
    return PlainTextResponse("\n".join(lines) + "\n", media_type="text/plain; version=0.0.4")


@router.get("/model")
def model(request: Request, site: Here) -> Response:
    stored = [json.loads(path.read_bytes()) for path in sorted((site.bundle.folder / FIGURES).glob("*.json"))]
    reports = [report for report in stored if report["bundle"] == site.bundle.id]
    return render(request, "model/page.html", bundle=site.bundle, reports=reports)


@router.get("/api/openapi.json")
def schema(request: Request) -> dict[str, Any]:
    described: dict[str, Any] = request.app.openapi()
    return described


@router.get("/api/docs")
def api_docs(request: Request) -> Response:
    return render(request, "api.html", schema=request.app.openapi())
