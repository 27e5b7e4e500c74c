"""What leaves the site without identifiers has none: in its text, its headers or its pixels."""

import io

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image, PngImagePlugin
from pypdf import PdfReader

from ml.images.read import read_image
from tests.support.images import breast, dicom, dicom_dataset, encoded, on_mass, saved
from tests.support.machine import SHARED, needs_shared

NAME_BOX = [[10, 470], [260, 510]]


def lettered(at=(20, 500)):
    ink = cv2.putText(np.zeros(breast()[0].shape, np.uint8), "ZEBEDEE 1961", at, cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
    return np.where(ink > 127, 4095, breast()[0]).astype(np.uint16)


def pictures(reader, case):
    pages = PdfReader(io.BytesIO(reader.report(case, "?anonymous=true"))).pages
    return [np.asarray(item.image) for page in pages for item in page.images]


@pytest.mark.parametrize(
    "files",
    [{"a.dcm": dicom(lettered(), BurnedInAnnotation="YES")}, {"L-CC.png": encoded(lettered())}],
    ids=["declared", "undeclared"],
)
def test_a_view_with_text_over_the_breast_is_left_out_until_it_is_masked(admin, tmp_path, files):
    case, sound = admin.analysed(files), admin.analysed()
    url = f"/images/{case['images'][0]['id']}/masks"
    for one in (case, sound):
        admin.record_truth(one, "L", "malignant")
    admin.post(url, json={"points": [[0, 0], [9, 9]]}).raise_for_status()
    assert pictures(admin, case) == [] and "L CC is not pictured" in admin.report_text(case, "?anonymous=true")
    assert len(admin.dataset(tmp_path / "before")) == 1 and case["id"] in (tmp_path / "before/left-out.txt").read_text()

    admin.post(url, json={"points": NAME_BOX}).raise_for_status()
    view = max(pictures(admin, case), key=len)
    assert view[int(475 * len(view) / 832) : int(505 * len(view) / 832), 30:250].max() < 20
    exported = read_image(admin.dataset(tmp_path / "after")[0].path).values
    assert exported[470:510, 10:260].max() == 0 < exported[300:350, 230:280].min()


def test_a_file_that_declares_burnt_in_text_is_left_out_until_it_is_cleared(reader):
    case = reader.analysed({"a.dcm": dicom(BurnedInAnnotation="YES")})
    assert pictures(reader, case) == []
    reader.post(f"/images/{case['images'][0]['id']}/clearance").raise_for_status()
    assert len(pictures(reader, case)) >= 5


def test_a_dataset_carries_pseudonyms_and_no_text_unless_identifiers_are_asked_for(admin, tmp_path):
    named = dicom_dataset(PatientName="Zebedee", PatientID="Zebedee", PatientAge="097Y", ImageComments="Zebedee")
    named.add_new(0x00091001, "LO", "Zebedee")
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "Zebedee")
    files = {
        "a.dcm": saved(named),
        "Zebedee_L_CC.Zebe": encoded(breast()[0], pnginfo=text),
        "label.dcm": dicom(lettered((430, 40))),
    }
    for name, content in files.items():
        case = admin.analysed({name: content})
        admin.draw(case["images"][0], on_mass(), f"Zebedee-{case['id']}", note="Zebedee")
        admin.record_truth(case, "L", "benign")
    plain, bare, labelled = admin.dataset(tmp_path / "out")
    for path in (path for path in (tmp_path / "out").rglob("*") if path.is_file()):
        assert b"zebe" not in path.name.encode().lower() + path.read_bytes().lower()
    copy = pydicom.dcmread(plain.path)
    assert (copy.PatientIdentityRemoved, copy.PatientID, copy.StudyDate, plain.age) == ("YES", plain.patient, "", 90)
    assert {copy.StudyInstanceUID, copy.SOPInstanceUID}.isdisjoint({named.StudyInstanceUID, named.SOPInstanceUID})
    assert np.array_equal(copy.pixel_array, breast()[0]) and copy.ImagerPixelSpacing == named.ImagerPixelSpacing
    assert np.corrcoef(np.ravel(Image.open(bare.path)), breast()[0].ravel())[0, 1] > 0.9999
    assert read_image(labelled.path).values[:60, 420:].max() == 0
    assert b"Zebedee" not in admin.get("/agreement.csv?everything=true").content
    assert {row["reader"] for row in admin.table("/agreement.csv?everything=true")} == {"Reader 1"}
    assert admin.dataset(tmp_path / "own", "?identified=true")[0].path.read_bytes() == files["a.dcm"]


@needs_shared
def test_a_real_image_scores_the_same_without_its_identifiers(admin, tmp_path):
    case = admin.analysed({"ge.dcm": (SHARED / "files" / "ge-r-mlo-jpeg-lossless.dcm").read_bytes()})
    admin.record_truth(case, "R", "benign")
    (image,) = admin.dataset(tmp_path / "out")
    again = admin.analysed({"copy.dcm": image.path.read_bytes()})
    assert again["images"][0]["score"] == pytest.approx(case["images"][0]["score"], abs=0.03)
