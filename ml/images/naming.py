"""What an image's file name states, and which files make up one study."""

import re
from pathlib import PurePosixPath

from ml.images.mammogram import Header

SIDES = {"L": "L", "LEFT": "L", "LT": "L", "R": "R", "RIGHT": "R", "RT": "R"}
VIEWS = ("CC", "MLO", "ML", "LM", "LMO", "XCCL", "XCCM")
_VIEW, _SIDE = "|".join(VIEWS), "|".join(SIDES)
_WORD = re.compile(f"(?<![^\\W\\d_])(?:({_VIEW})|({_SIDE})({_VIEW})?)(?![^\\W\\d_])", re.IGNORECASE | re.UNICODE)


def side_and_view(name: str) -> tuple[str, str]:
    """From a name such as `L-CC.png` or `p1_RMLO.jpg`; empty where it is silent or says two things."""
    words = _WORD.findall(PurePosixPath(name).stem.upper())
    sides = {SIDES[side] for _, side, _ in words if side in SIDES}
    views = {alone or joined for alone, _, joined in words if alone or joined}
    return sides.pop() if len(sides) == 1 else "", views.pop() if len(views) == 1 else ""


def study_name(name: str) -> str:
    """The path without its side, view and extension: what the views of one study share."""
    path = PurePosixPath(name)
    stem = "_".join(re.findall(r"[^\W_]+", _WORD.sub(" ", path.stem))) if any(side_and_view(name)) else path.stem
    return "/".join(filter(None, [*path.parent.parts, stem]))


def study_key(header: Header, name: str) -> tuple[str, ...]:
    """What the files of one study share: its identifier, or else the patient and date, or else `study_name`."""
    patient = header.patient_id, header.issuer, header.patient_name.casefold()
    if header.study_uid:
        return *patient, header.study_uid
    return *patient, header.study_date, "" if header.patient_id and header.study_date else study_name(name)
