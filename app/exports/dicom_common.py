"""What every exported DICOM object shares."""

import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from highdicom import PatientSexValues
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid
from pydicom.valuerep import DA, TM

from app.errors import Conflict
from app.site import Site
from app.store.case_view import CaseView
from app.store.tables import Image
from ml.images.dicom import open_dicom

RESEARCH = "RESEARCH USE ONLY"
EQUIPMENT: dict[str, Any] = {
    "manufacturer": "MammoLens",
    "manufacturer_model_name": "MammoLens",
    "software_versions": version("mammolens"),
    "device_serial_number": "0",
}
KINDS = {
    "mass": Code("4147007", "SCT", "Mass"),
    "calcification": Code("129769006", "SCT", "Calcification Cluster"),
    "distortion": Code("129792006", "SCT", "Architectural distortion of breast"),
    "asymmetry": Code("129790003", "SCT", "Asymmetric breast tissue"),
    "other": codes.SCT.Lesion,
}
# Type 2: they must be present in what we write, even if the source left them out.
MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID", "StudyDate", "StudyTime",
    "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip

warnings.filterwarnings("ignore", module=r"(highdicom|app\.exports)\b")  # Its warnings quote names.


def own_code(value: str, meaning: str) -> Code:
    return Code(value, "99MAMMOLENS", meaning)


def source_header(site: Site, image: Image, case: CaseView) -> Dataset:
    """As stored, but with the patient as a reader has corrected them."""
    if fault := site.folder.fault(image.digest):
        raise Conflict(f"The original of {image.label} {fault}. Send that file again to repair it.")
    source = open_dicom(site.folder.original(image.digest), image.name, pixels=False)
    if missing := [keyword for keyword in ("SOPClassUID", "SeriesInstanceUID") if not source.get(keyword)]:
        raise Conflict(f"{image.name} has no {missing[0]}, so no DICOM object can refer to it.")
    source.decode()
    source.SpecificCharacterSet = "ISO_IR 192"
    if case.corrected_name:
        source.PatientName = case.corrected_name
    if case.patient_id != image.header.patient_id:
        source.PatientID = case.patient_id
    for keyword in MAY_BE_EMPTY:
        source.setdefault(keyword, None)
    # Anonymisers leave values such as 00000000, which highdicom refuses to copy.
    for keyword, parse in {
        "PatientBirthDate": DA,
        "StudyDate": DA,
        "StudyTime": TM,
        "PatientSex": PatientSexValues,
    }.items():
        try:
            parse(source.get(keyword))
        except ValueError:
            setattr(source, keyword, None)
    return source


def new_series(number: int, description: str) -> dict[str, Any]:
    return {
        "series_instance_uid": generate_uid(),
        "series_number": number,
        "series_description": f"{description} ({RESEARCH})",
    }


def new_instance(number: int = 1) -> dict[str, Any]:
    return {"sop_instance_uid": generate_uid(), "instance_number": number}


def references(sources: Sequence[Dataset]) -> list[Dataset]:
    items = [Dataset() for _ in sources]
    for item, source in zip(items, sources, strict=True):
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    return items


def as_research(dataset: Dataset) -> Dataset:
    dataset.ContentQualification = "RESEARCH"
    dataset.SpecificCharacterSet = "ISO_IR 192"
    return dataset
