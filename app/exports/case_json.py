"""A case as the API gives it. Each image has the fields that `analyze --json` prints."""

from dataclasses import asdict
from typing import Any

from sqlalchemy.orm import Session

from app.atlas.similar import neighbourhood
from app.cases import truth
from app.cases.results import Marked, ViewOutput, model_output
from app.review import reads
from app.site import Site
from app.store.tables import Case, Image, User
from ml.results import finding_json

READ_FIELDS = ("kind", "birads_right", "birads_left", "density", "impression", "recommendation")


def case_json(site: Site, db: Session, case: Case, reader: User) -> dict[str, Any]:
    output = model_output(case, reader)
    views = output.views if output else {}
    return {
        **{name: getattr(case, name) for name in ("id", "status", "patient_id", "study_date", "synthetic", "skipped")},
        "held": case.held or None,
        "withheld": output is None,
        "breasts": [asdict(breast) for breast in output.breasts] if output else [],
        "images": [_image(image) | _scores(site, db, image, views.get(image.id), reader) for image in case.views],
        "reads": [
            {
                "author": read.author.name,
                "signed": bool(read.signed),
                **{name: getattr(read, name) for name in READ_FIELDS},
            }
            for read in reads.visible(case, reader)
        ],
        "truth": {
            side: {"malignant": known.malignant, "source": known.source, "months": known.months}
            for side, known in truth.visible(case, reader).items()
        },
    }


def mark_json(site: Site, db: Session, mark: Marked, reader: User) -> dict[str, Any]:
    if mark.finding is None:
        return {
            "id": mark.row.id,
            **({"status": "failed", "error": mark.row.error} if mark.row.error else {"status": "queued"}),
        }
    around = neighbourhood(site, db, mark, reader)
    described = finding_json(mark.finding, around.nearest if around else [])
    return {"id": mark.row.id, "status": "done", "accepted": mark.accepted, **described}


def _image(image: Image) -> dict[str, Any]:
    facts = {name: getattr(image, name) for name in ("id", "status", "width", "height", "side", "view")}
    return {
        "file": image.name,
        **facts,
        "cautions": image.header["cautions"],
        **({"error": image.error} if image.error else {}),
    }


def _scores(site: Site, db: Session, image: Image, view: ViewOutput | None, reader: User) -> dict[str, Any]:
    if view is None:
        return {}
    return {
        "score": view.score,
        "model": view.results[0].bundle,
        "not_assessed": view.results[0].facts["not_assessed"],
        "findings": [mark_json(site, db, mark, reader) for mark in view.findings],
        "maps": {method: f"/api/v1/images/{image.id}/maps/{method}.npy" for method in view.overlays},
    }
