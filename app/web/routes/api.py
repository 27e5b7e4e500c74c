"""The JSON API. The pages' scripts use it too."""

import io
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Form, Path, Query, Response, UploadFile
from fastapi.responses import JSONResponse

from app.access import audit
from app.cases import changes as cases
from app.cases.results import marked_finding, view_output
from app.exports.case_json import case_json, mark_json
from app.exports.dicom import dicom_zip
from app.exports.report import report_pdf
from app.fields import Overlay, Points
from app.intake.filing import receive
from app.intake.sources import Source
from app.review import findings, rois, worklist
from app.store.database import fetch
from app.store.tables import Case
from app.web.context import Db, Here, Reader, StoredCase, StoredFinding, StoredImage
from app.web.replies import download

router = APIRouter(prefix="/api/v1")

RoiId = Annotated[str, Path(pattern=r"^[A-Za-z0-9-]{8,40}$", description="Any new random id, such as a UUID.")]


@router.post("/cases", status_code=202)
def upload(
    files: list[UploadFile],
    site: Here,
    reader: Reader,
    db: Db,
    blind: Annotated[bool, Form(description="Withhold the model's output until a first read is saved.")] = False,
    one_study: Annotated[bool, Form(description="The plain images are one study, whatever their names.")] = False,
) -> Response:
    """Store images or zips and queue their analysis. Files that can't be used are listed in `left_out`."""
    sources = [Source.of_stream(file.filename or "", file.file) for file in files]
    receipt = receive(site, db, sources, reader, blind=blind, one_study=one_study)
    body = {
        "cases": [{"id": case.id, "status": case.status, "held": case.held or None} for case in receipt.cases],
        "left_out": [asdict(file) for file in receipt.left_out],
    }
    return JSONResponse(body, 202) if receipt.cases else JSONResponse({"detail": receipt.complaint, **body}, 422)


@router.get("/cases")
def list_cases(
    reader: Reader, db: Db, after: str = "", limit: Annotated[int, Query(ge=1, le=500)] = 100
) -> dict[str, Any]:
    """Newest first. `next` is the URL of the next page, or null."""
    found = worklist.older_than(db, fetch(db, Case, after, "case") if after else None, limit + 1)
    return {
        "cases": [
            {
                "id": case.id,
                "status": case.status,
                "created": f"{case.created.isoformat()}Z",
                "score": worklist.entry(case, reader).score,
            }
            for case in found[:limit]
        ],
        "next": f"{router.prefix}/cases?after={found[limit - 1].id}&limit={limit}" if len(found) > limit else None,
    }


@router.get("/cases/{case_id}")
def get_case(case: StoredCase, site: Here, reader: Reader, db: Db) -> dict[str, Any]:
    """Status, breast scores, and each image with its findings, neighbours and links to its maps."""
    body = case_json(site, db, case, reader)
    audit.record_view(db, reader, case.id)
    return body


@router.delete("/cases/{case_id}", status_code=204)
def delete_case(case: StoredCase, site: Here, reader: Reader, db: Db) -> None:
    """Delete a case with its files, results, reads and atlas entries."""
    cases.remove(site, db, case, reader)


@router.get("/cases/{case_id}/report.pdf")
def report(case: StoredCase, site: Here, reader: Reader, db: Db, anonymous: bool = False) -> Response:
    """The case report. `anonymous` leaves out identifiers, free text and burnt-in labels."""
    content = report_pdf(site, db, case, reader, anonymous=anonymous)
    audit.record(db, reader, "exported the report", case.id)
    return download(content, "mammolens-report.pdf" if anonymous else f"mammolens-{case.id}.pdf", "application/pdf")


@router.get("/cases/{case_id}/dicom.zip")
def dicom(case: StoredCase, site: Here, reader: Reader, db: Db) -> Response:
    """A structured report, segmentations, overlay captures and the encapsulated PDF."""
    content = dicom_zip(site, db, case, reader)
    audit.record(db, reader, "exported DICOM", case.id)
    return download(content, f"mammolens-{case.id}.zip", "application/zip")


@router.get("/cases/{case_id}/rois")
def list_rois(case: StoredCase, reader: Reader) -> dict[str, Any]:
    """The case's ROIs, each with its overlap against every overlay."""
    return {"rois": [rois.roi_json(roi, reader) for roi in rois.visible(case, reader)]}


@router.put("/images/{image_id}/rois/{roi_id}")
def save_roi(image: StoredImage, roi_id: RoiId, drawing: rois.Drawing, reader: Reader, db: Db) -> dict[str, Any]:
    """Create or change an ROI. A stale `version` gets a 409."""
    return rois.roi_json(rois.save(db, image, roi_id, drawing, reader), reader)


@router.delete("/images/{image_id}/rois/{roi_id}", status_code=204)
def delete_roi(image: StoredImage, roi_id: RoiId, version: int, reader: Reader, db: Db) -> None:
    """Delete an ROI, if `version` is still its latest."""
    rois.remove(db, image, roi_id, version, reader)


@router.get("/images/{image_id}/maps/{method}.npy")
def get_map(image: StoredImage, method: Overlay, reader: Reader) -> Response:
    """A float32 array over the whole stored image, higher where it speaks for malignancy."""
    buffer = io.BytesIO()
    np.save(buffer, view_output(image, reader).map(method))
    return download(buffer.getvalue(), f"{method}.npy", "application/octet-stream")


@router.post("/images/{image_id}/findings", status_code=202)
def explain_here(
    image: StoredImage, points: Annotated[Points, Body(embed=True)], reader: Reader, db: Db
) -> dict[str, int]:
    """Ask for the score and explanations of one point, or of a polygon."""
    return {"id": findings.ask(db, image, reader, points).id}


@router.get("/findings/{finding_id}")
def get_finding(row: StoredFinding, site: Here, reader: Reader, db: Db) -> dict[str, Any]:
    """One finding, or the answer to a question once its `status` is `done`."""
    return mark_json(site, db, marked_finding(row, reader), reader)
