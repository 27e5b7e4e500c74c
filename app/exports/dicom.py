"""A case's results as standard DICOM objects, each of which refers to its source images."""

import io
import zipfile
from itertools import count

from pydicom import Dataset
from sqlalchemy.orm import Session

from app.cases import disclosure
from app.errors import Conflict
from app.exports.report import report_pdf
from app.review.snapshots import Reported
from app.site import Site
from app.store.tables import Image


def dicom_objects(site: Site, db: Session, reported: Reported) -> dict[str, bytes]:
    """Encoded files, by name. They show what the last part of the report does."""
    # highdicom is slow to import, and most sites never export.
    from app.exports import dicom_captures, dicom_common, dicom_segmentation, dicom_sr

    case = reported.views[-1]
    if case.withheld:
        raise disclosure.still_blind()
    images = [db.get_one(Image, view.id) for view in case.views if view.output]
    images = [image for image in images if image.instance_uid and image.header.study_uid]
    if not images:
        raise Conflict("DICOM export needs a study that arrived as DICOM and has a score.")
    pdf = report_pdf(site, db, reported)
    sources = {image.id: dicom_common.source_header(site, image, case) for image in images}
    objects = {
        "findings": dicom_sr.structured_report(case, sources),
        "report": dicom_captures.encapsulated(pdf, list(sources.values())),
    }
    series, numbers = dicom_common.new_series(903, "MammoLens overlays"), count(1)
    for key, source in sources.items():
        view, drawn = case.view(key), [roi for roi in case.rois if roi.image_id == key]
        if drawn or (view.output and view.output.findings):
            objects[f"outlines-{key}"] = dicom_segmentation.segmentation(source, view, drawn)
        for method, capture in dicom_captures.captures(site, db, source, case, view, series, numbers):
            objects[f"{method}-{key}"] = capture
    return {f"{name}.dcm": _encoded(dicom_common.as_research(dataset)) for name, dataset in objects.items()}


def dicom_zip(site: Site, db: Session, reported: Reported) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in dicom_objects(site, db, reported).items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _encoded(dataset: Dataset) -> bytes:
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
