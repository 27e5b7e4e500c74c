"""Everything that the viewer draws for one reader, as JSON."""

from typing import Any

from app.cases.results import Marked, ViewOutput, model_output
from app.review import rois
from app.store.tables import Case, Image, User
from app.teaching import sets as teaching


def room_state(case: Case, reader: User) -> dict[str, Any]:
    output = model_output(case, reader)
    views = output.views if output else {}
    waiting = any(mark.finding is None and not mark.row.error for mark in (output.marks if output else []))
    return {
        "id": case.id,
        "date": case.study_date,
        "pending": case.pending or waiting,
        "revealed": output is not None,
        "views": [_view(image, views.get(image.id), reader) for image in case.views],
        "rois": [rois.roi_json(roi, reader) for roi in rois.visible(case, reader)],
    }


def _view(image: Image, output: ViewOutput | None, reader: User) -> dict[str, Any]:
    return {
        **{
            name: getattr(image, name)
            for name in ("id", "label", "side", "view", "width", "height", "flipped", "status", "error")
        },
        "spacing": image.header["spacing_mm"],
        "looks": image.display.get("looks", []),
        "breast": image.display.get("breast"),
        "truth": teaching.known_lesions(image, reader),
        "score": output.score if output else None,
        "result": output.results[0].id if output else None,
        "thresholds": output.thresholds if output else {},
        "overlays": output.overlays if output else [],
        "findings": [_mark(mark) for mark in (*output.findings, *output.questions)] if output else [],
    }


def _mark(mark: Marked) -> dict[str, Any]:
    return {
        "id": mark.row.id,
        "name": mark.name,
        "asked": mark.row.asker_id is not None,
        "accepted": mark.accepted,
        "error": mark.row.error,
        "score": mark.finding.score if mark.finding else None,
        "outline": mark.finding.outline if mark.finding else mark.row.asked,
    }
