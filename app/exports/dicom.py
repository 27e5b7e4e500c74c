"""A case's results as standard DICOM objects, each of which refers to its source images."""

import io
import zipfile
from itertools import count

from pydicom import Dataset
from sqlalchemy.orm import Session

from app.cases.results import revealed_output
from app.errors import Conflict
from app.exports.report import report_pdf
from app.review import rois
from app.site import Site
from app.store.tables import Case, User


def dicom_objects(site: Site, db: Session, case: Case, reader: User) -> dict[str, bytes]:
    """Encoded files, by name."""
    # highdicom is slow to import, and most sites never export.
    from app.exports import dicom_captures, dicom_common, dicom_segmentation, dicom_sr

    output = revealed_output(case, reader)
    views = [(image, output.views[image.id]) for image in case.views if image.instance_uid and image.id in output.views]
    if not (case.study_uid and views):
        raise Conflict("DICOM export needs a study that arrived as DICOM and has a score.")
    pdf = report_pdf(site, db, case, reader)
    sources = {image.id: dicom_common.source_header(site, image) for image, _ in views}
    objects = {
        "findings": dicom_sr.structured_report(output, [(sources[image.id], view) for image, view in views]),
        "report": dicom_captures.encapsulated(pdf, list(sources.values())),
    }
    series, numbers = dicom_common.new_series(903, "MammoLens overlays"), count(1)
    for image, view in views:
        drawn = [roi for roi in rois.visible(case, reader) if roi.image_id == image.id]
        if view.findings or drawn:
            objects[f"outlines-{image.id}"] = dicom_segmentation.segmentation(sources[image.id], image, view, drawn)
        for method, capture in dicom_captures.captures(site, sources[image.id], image, view, series, numbers):
            objects[f"{method}-{image.id}"] = capture
    return {f"{name}.dcm": _encoded(dicom_common.as_research(dataset)) for name, dataset in objects.items()}


def dicom_zip(site: Site, db: Session, case: Case, reader: User) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in dicom_objects(site, db, case, reader).items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _encoded(dataset: Dataset) -> bytes:
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
