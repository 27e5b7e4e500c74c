"""The output of `evaluate` as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import cv2
import numpy as np

from app.resources import resource
from app.templating import environment
from ml.evaluation.records import Record
from ml.evaluation.validation import worst_misses
from ml.images.geometry import fit_within
from ml.images.read import read_image

TRUTH_BGR, FINDING_BGR = (255, 255, 255), (87, 200, 255)


def validation_html(result: dict[str, Any], records: Sequence[Record]) -> str:
    style = "".join(
        (resource("static") / "css" / name).read_text(encoding="utf-8") for name in ("base.css", "charts.css")
    )
    misses = [(record, _picture(record)) for record in worst_misses(records)]
    return environment().get_template("model/report.html").render(report=result, misses=misses, style=style)


def _picture(record: Record) -> str:
    mammogram = read_image(record.image.path)  # It has been decoded once already, so it can't crash us.
    size = fit_within(mammogram.values.shape[::-1], 420)
    picture, scale = cv2.cvtColor(mammogram.preview(size), cv2.COLOR_GRAY2BGR), size[1] / len(mammogram.values)
    for lesion in record.image.lesions:
        left, top, right, bottom = (np.array(astuple(lesion.box)) * scale).astype(int).tolist()
        cv2.rectangle(picture, (left, top), (right, bottom), TRUTH_BGR, 1)
    for mark, _ in record.shown:
        cv2.circle(picture, (int(mark.x * scale), int(mark.y * scale)), 14, FINDING_BGR, 2, cv2.LINE_AA)
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
