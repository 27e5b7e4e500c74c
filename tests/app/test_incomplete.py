"""A lost view is never hidden behind a low score, and sending a file again mends its case."""

import io
import zipfile

import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.intake.sources import Source
from app.intake.staging import stage
from tests.support.images import breast, dicom, dicom_dataset, png, saved

STUDY = {"StudyInstanceUID": "1.2.3", "PatientID": "A1"}
NORMAL = dicom(breast(mass="")[0], **STUDY)
CANCER = dicom(ViewPosition="MLO", **STUDY)


def exported(reader, case):
    archive = zipfile.ZipFile(io.BytesIO(reader.get(f"/api/v1/cases/{case['id']}/dicom.zip").content))
    return {name.split("-")[0].removesuffix(".dcm"): pydicom.dcmread(archive.open(name)) for name in archive.namelist()}


def stored(site):
    return len(site.folder.stored_digests())


@pytest.mark.parametrize(
    ("kept", "words"),
    [(len(CANCER) // 2, "L MLO has no score"), (400, "1 file of its upload could not be read"), (60, "1 file of")],
    ids=["pixels", "header", "preamble"],
)
def test_every_score_says_that_a_view_is_lost_until_a_good_copy_repairs_it(reader, site, kept, words):
    whole = reader.analysed({"other.dcm": dicom(breast(mass="")[0])})
    case = reader.analysed({"cc.dcm": NORMAL, "mlo.dcm": CANCER[:kept]})
    listing, objects = reader.get("/api/v1/cases").json()["cases"], exported(reader, case)
    assert (case["status"], case["complete"], [one["complete"] for one in listing]) == ("done", False, [False, True])
    assert list(reader.listed(status="incomplete")) == [case["id"]] and reader.listed()[whole["id"]] == "Ready"
    assert "Ready" not in reader.listed()[case["id"]]
    for text in (
        case["missing"][0],
        listing[0]["missing"][0],
        reader.listed()[case["id"]],
        reader.page(f"/cases/{case['id']}/findings").text,
        reader.page(f"/cases/{case['id']}/read").text,
        reader.report_text(case),
        reader.report_text(case, "?anonymous=true"),
        str(objects["findings"]),
        objects["gradcam"].ImageComments,
    ):
        assert words in text
    reader.save_read(case, birads_left="1", sign=True).raise_for_status()
    signed = reader.report(case)

    repaired = reader.analysed({"mlo.dcm": CANCER})
    assert (repaired["id"], repaired["complete"], repaired["held"], repaired["skipped"]) == (case["id"], True, None, [])
    assert len(repaired["images"]) == 2 and repaired["breasts"][0]["score"] > 0.5 and stored(site) == 3
    assert reader.listed()[case["id"]].startswith("Read again") and reader.report(case) == signed


def test_a_lost_file_is_noted_on_every_case_of_its_upload_without_its_name(reader):
    cases = reader.send_files({"a.dcm": NORMAL, "b.dcm": dicom(), "Zebedee.dcm": CANCER[:400]}).json()["cases"]
    reader.work()
    assert [reader.case(case["id"])["complete"] for case in cases] == [False, False]
    assert all("Zebedee" not in reader.page(f"/cases/{case['id']}/findings").text for case in cases)
    reader.delete(f"/cases/{cases[1]['id']}/lost-files").raise_for_status()
    assert [reader.case(case["id"])["complete"] for case in cases] == [False, True]


def test_lost_files_of_one_name_are_each_counted_and_each_repaired(reader):
    views = {"1/IM1": CANCER, "2/IM1": dicom(breast(mass="", seed=7)[0], ImageLaterality="R", **STUDY)}
    disc = {"0/IM1": NORMAL} | {name: data[:400] for name, data in views.items()}
    for _ in range(2):
        assert "2 files of its upload" in reader.analysed(disc)["missing"][0]
    assert [reader.analysed({name: data})["complete"] for name, data in views.items()] == [False, True]


def test_what_is_no_view_leaves_a_case_complete(reader):
    others = {"notes.txt": b"hello", "._a.dcm": b"attributes", "volume.dcm": dicom(NumberOfFrames=40, **STUDY)}
    assert reader.analysed({"a.dcm": NORMAL, **others})["complete"]


@pytest.mark.parametrize(("kept", "with_the_rest"), [(90_000, False), (90_000, True), (20, True)])
def test_a_plain_study_is_repaired_too(reader, site, kept, with_the_rest):
    files = {"L-CC.png": png(mass=""), "L-MLO.png": png()}
    case = reader.analysed(files | {"L-MLO.png": png()[:kept]})
    repaired = reader.analysed(files if with_the_rest else {"L-MLO.png": png()})
    assert not case["complete"] and (repaired["id"], repaired["complete"], stored(site)) == (case["id"], True, 2)


def test_a_file_of_the_same_name_from_another_patient_repairs_nothing(reader):
    case = reader.analysed({"L-CC.png": png(mass=""), "L-MLO.png": png()[:90_000]})
    assert reader.analysed({"L-MLO.png": png(seed=2)})["id"] != case["id"] and not reader.case(case["id"])["complete"]


@pytest.mark.parametrize("files", [{"a.dcm": CANCER}, {"L-CC.png": png()}], ids=["DICOM", "PNG"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"rot")])
def test_a_copy_puts_back_an_original_that_was_lost(reader, site, files, damage):
    case = reader.analysed(files)
    (digest,) = site.folder.stored_digests()
    damage(site.folder.original(digest))
    body = reader.send_files(files).json()
    assert body["cases"][0]["id"] == case["id"] and "replaced a damaged or missing copy" in body["notes"][0]
    assert body["left_out"] == [] and site.folder.fault(digest) == ""


def test_a_damaged_copy_of_a_sound_image_changes_nothing(reader):
    case = reader.analysed({"a.dcm": CANCER})
    again = reader.analysed({"a.dcm": CANCER[: len(CANCER) // 2]})
    assert (again["id"], again["complete"], again["images"]) == (case["id"], True, case["images"])


@pytest.mark.parametrize("accepted", [True, False])
def test_the_same_pixels_with_another_side_and_name_are_a_correction(reader, accepted):
    dataset = dicom_dataset(PatientName="Wrong^Name", **STUDY)
    case = reader.analysed({"a.dcm": saved(dataset)})
    dataset.ImageLaterality, dataset.PatientName = "R", "Right^Name"
    body = reader.send_files({"a.dcm": saved(dataset)}).json()
    assert body["left_out"] == [] and "as R CC and for the patient Right Name" in body["notes"][0]
    assert reader.case(case["id"])["corrections"] and list(reader.listed(status="corrected")) == [case["id"]]
    url = reader.page(f"/cases/{case['id']}/findings").select_one("[name=accepted]")["hx-post"]
    assert [reader.post(url, data={"accepted": accepted}).status_code for _ in range(2)] == [303, 409]

    side, name = ("R", "Right^Name") if accepted else ("L", "Wrong^Name")
    now = reader.case(case["id"])
    assert (now["breasts"][0]["side"], now["corrections"]) == (side, [])
    assert exported(reader, case)["findings"].PatientName == name
    assert reader.analysed({"b.dcm": dicom(ViewPosition="MLO", PatientName=name, **STUDY)})["id"] == case["id"]


@given(st.integers(0, 1000))
def test_a_file_cut_anywhere_in_its_header_is_a_view_or_a_lost_one(tmp_path_factory, length):
    staging = stage([Source.of_stream("IM0001", io.BytesIO(CANCER[:length]))], tmp_path_factory.mktemp("cut"))
    assert staging.files or staging.left_out[0].lost
