"""What a DICOM header says about a mammogram."""

import re
from collections.abc import Iterator

from pydicom import Dataset

from ml.images.mammogram import Header
from ml.images.naming import VIEWS

# PS3.16 CID 4014, by SNOMED CT code and by the older SNOMED RT code.
VIEW_CODES = {
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "ML": ("399260004", "R-10224"),
    "LM": ("399352003", "R-10228"),
    "LMO": ("399099002", "R-10230"),
    "XCCL": ("399192008", "R-1024A"),
    "XCCM": ("399101009", "R-1024B"),
}
# PS3.16 CID 4015: magnification and spot compression.
CLOSE_UP_CODES = {"399163009", "R-102D6", "399055006", "R-102D7"}
UNSPECIFIC_MODALITIES = {"", "MG", "OT", "SC", "CR", "DX", "RG"}


def read_facts(dataset: Dataset) -> Header:
    raw = _text(dataset, "PresentationIntentType").upper() == "FOR PROCESSING"
    age = re.fullmatch(r"(\d{1,3})Y", _text(dataset, "PatientAge"))
    date = re.fullmatch(r"(\d{4})\D?(\d\d)\D?(\d\d)", _text(dataset, "StudyDate"))
    return Header(
        side=_side(dataset),
        view=_view(dataset),
        spacing_mm=_spacing(dataset),
        patient_id=_text(dataset, "PatientID"),
        patient_name=" ".join(_text(dataset, "PatientName").replace("^", " ").replace("=", " ").split()),
        issuer=_text(dataset, "IssuerOfPatientID"),
        age=int(age[1]) if age else None,
        study_uid=_text(dataset, "StudyInstanceUID"),
        study_date="-".join(date.groups()) if date else "",
        instance_uid=_text(dataset, "SOPInstanceUID"),
        manufacturer=_text(dataset, "Manufacturer"),
        raw=raw,
        refusal="it is a raw FOR PROCESSING image; send its FOR PRESENTATION twin" if raw else _other_exam(dataset),
        cautions=tuple(_cautions(dataset)),
    )


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").replace("\0", "").strip()[:200]


def _items(dataset: Dataset, *path: str) -> list[Dataset]:
    """The items at the end of a path of nested sequences."""
    found = [dataset]
    for keyword in path:
        found = [item for parent in found for item in parent.get(keyword) or []]
    return found


def _side(dataset: Dataset) -> str:
    anatomy = _items(dataset, "SharedFunctionalGroupsSequence", "FrameAnatomySequence")
    stated = [_text(dataset, "ImageLaterality"), _text(dataset, "Laterality")]
    stated += [_text(item, "FrameLaterality") for item in anatomy]
    return next((side for side in map(str.upper, stated) if side in ("L", "R")), "")


def _view(dataset: Dataset) -> str:
    if (position := _text(dataset, "ViewPosition").upper()) in VIEWS:
        return position
    codes = {_text(item, "CodeValue") for item in _items(dataset, "ViewCodeSequence")}
    return next((view for view, known in VIEW_CODES.items() if codes.intersection(known)), "")


def _spacing(dataset: Dataset) -> tuple[float, float] | None:
    # PS3.3 10.7.1.1: Pixel Spacing is calibrated to the patient, Imager Pixel Spacing to the detector.
    try:
        at_detector = dataset.get("ImagerPixelSpacing")
        spacing = dataset.get("PixelSpacing") or at_detector
        enlarged = dataset.get("EstimatedRadiographicMagnificationFactor") if spacing == at_detector else None
        height, width = (float(value) / float(enlarged or 1) for value in spacing)
    except TypeError, ValueError, ZeroDivisionError:
        return None
    return (width, height) if 0 < width < 10 and 0 < height < 10 else None


def _other_exam(dataset: Dataset) -> str:
    modality, part = _text(dataset, "Modality").upper(), _text(dataset, "BodyPartExamined").upper()
    if modality not in UNSPECIFIC_MODALITIES:
        return f"its modality is {modality}, not mammography"
    if modality != "MG" and part and "BREAST" not in part:
        return f"its header says that it shows the {part.lower()}, not a breast"
    if "TOMOSYNTHESIS" in (kind := _text(dataset, "ImageType").upper()) and "GENERATED_2D" not in kind:
        return "it is a tomosynthesis slice; send the 2D views of this study"
    return ""


def _cautions(dataset: Dataset) -> Iterator[str]:
    if _text(dataset, "BreastImplantPresent").upper() == "YES":
        yield "implant"
    modifiers = _items(dataset, "ViewCodeSequence", "ViewModifierCodeSequence")
    if any(_text(item, "CodeValue") in CLOSE_UP_CODES for item in modifiers):
        yield "spot or magnified view"
    if "GENERATED_2D" in _text(dataset, "ImageType").upper():
        yield "synthesised 2D view"
