"""Against DCMTK, dicom3tools and Orthanc, on loopback."""

import io
import json
import socket
import subprocess
import zipfile
from contextlib import suppress
from dataclasses import astuple

import highdicom
import httpx
import numpy as np
import pydicom
import pytest

from app.pacs.receiver import receiving
from tests.support.images import breast, dicom
from tests.support.machine import SHARED, free_port, mock_server, needs_shared, program, wait_for


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("orthanc"), free_port()
    settings = {
        "HttpPort": port,
        "DicomServerEnabled": False,
        "RemoteAccessAllowed": False,
        "StorageDirectory": str(folder),
        "Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"],
        "DicomWeb": {"Enable": True},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with subprocess.Popen([program("Orthanc"), folder / "orthanc.json"], stderr=subprocess.DEVNULL) as process:
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)

        def ready():
            with suppress(httpx.TransportError):
                return client.get("/system").is_success

        try:
            wait_for(ready, 30)
            yield client
        finally:
            process.kill()


def exported(reader, case):
    reply = reader.get(f"/api/v1/cases/{case['id']}/dicom.zip")
    assert reply.status_code == 200, reply.text
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    return {name.split(".")[0].split("-")[0]: archive.read(name) for name in archive.namelist()}


def errors_in(content, folder):
    (folder / "object.dcm").write_bytes(content)
    checked = subprocess.run([program("dciodvfy"), folder / "object.dcm"], capture_output=True, check=False)
    return [line for line in checked.stderr.decode(errors="replace").splitlines() if line.startswith("Error")]


def test_listed_callers_can_store_and_others_cannot(reader, site, tmp_path):
    site.settings.dicom_port, site.settings.dicom_callers = free_port(), ["MODALITY"]
    for view in ("CC", "MLO"):
        (tmp_path / view).write_bytes(
            dicom(breast(view=view)[0], StudyInstanceUID="1.2.3", PatientID="A", ViewPosition=view)
        )
    (tmp_path / "volume").write_bytes(dicom(NumberOfFrames=40))

    def call(tool, title, *names):
        command = [program(tool), "-aet", title, "127.0.0.1", str(site.settings.dicom_port), *names]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).returncode == 0

    with receiving(site):
        assert (
            call("echoscu", "MODALITY") and not call("echoscu", "STRANGER") and not call("storescu", "STRANGER", "CC")
        )
        assert call("storescu", "MODALITY", "CC", "MLO", "CC") and not call("storescu", "MODALITY", "volume")
    reader.work()
    (case,) = reader.get("/api/v1/cases").json()["cases"]
    assert reader.case(case["id"])["breasts"][0]["views"] == 2


def test_exported_coordinates_land_on_the_same_pixels(reader):
    case = reader.analysed(
        {"a.dcm": dicom(breast("R")[0], ImageLaterality="R", SOPInstanceUID="1.2.3.4", PatientName="山田^Bịnh")}
    )
    (image,) = case["images"]
    left, top, right, bottom = astuple(breast("R")[1])
    reader.draw(image, [[left, top], [right, bottom]])
    objects = exported(reader, case)

    (group, *_) = highdicom.sr.srread(io.BytesIO(objects["findings"])).content.get_planar_roi_measurement_groups()
    assert np.allclose(group.roi.value[:-1], image["findings"][0]["outline"], atol=0.01)
    assert group.get_measurements()[0].value == image["findings"][0]["score"]
    labels = highdicom.seg.segread(io.BytesIO(objects["outlines"])).get_pixels_by_source_instance(["1.2.3.4"])[0]
    expected = np.zeros(labels.shape[:2], bool)
    expected[top:bottom, left:right] = True
    assert np.array_equal(labels[..., -1], expected)
    rows, columns = np.nonzero(labels[..., 0])
    assert np.allclose(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], image["findings"][0]["box"], atol=1.5
    )
    for content in objects.values():
        dataset = pydicom.dcmread(io.BytesIO(content))
        assert (dataset.ContentQualification, dataset.PatientName) == ("RESEARCH", "山田^Bịnh")
        assert any(element.value == "1.2.3.4" for element in dataset.iterall())


def test_exports_are_valid_dicom(reader, tmp_path):
    objects = exported(reader, reader.analysed({"a.dcm": dicom()}))
    assert {name: errors_in(content, tmp_path) for name, content in objects.items()} == {
        name: [] for name in ("findings", "report", "outlines", "gradcam", "lime", "shap")
    }


@needs_shared
def test_exports_of_a_real_study_add_no_error_of_ours(reader, tmp_path):
    source = (SHARED / "files" / "ge-r-mlo-jpeg-lossless.dcm").read_bytes()
    case = reader.analysed({"ge.dcm": source})
    reader.draw(case["images"][0], [[1500, 1500], [1700, 1700]])
    inherited = set(errors_in(source, tmp_path))
    assert {error for content in exported(reader, case).values() for error in errors_in(content, tmp_path)} <= inherited


def test_a_study_is_found_pulled_and_its_results_are_sent_back(reader, site, orthanc):
    site.settings.pacs_url = f"{orthanc.base_url}/dicom-web"
    for number in range(5):
        orthanc.post(
            "/instances", content=dicom(PatientName=f"Paged^Number{number}", StudyDate=f"2026010{number + 1}")
        ).raise_for_status()
    assert "no mammography study" in reader.page("/pacs/search", {"patient_name": "nobody"}).text
    buttons = reader.page("/pacs/search", {"patient_name": "Paged", "study_date": ""}).select("button")
    assert len(buttons) == 5
    url = reader.post("/pacs/pull", data={"study": buttons[0]["value"]}).headers["location"]
    reader.work()
    assert reader.page(url).h1.text == "Paged Number4" and len(orthanc.get("/instances").json()) == 5
    assert "stored 6 objects" in reader.page(f"{url}/send", {}).text
    assert len(orthanc.get("/instances").json()) == 11 and len(orthanc.get("/studies").json()) == 5
    assert reader.post("/pacs/pull", data={"study": buttons[0]["value"]}).headers["location"] == url
    assert len(reader.get(f"/api/v1{url}").json()["images"]) == 1
    assert "refused: 404" in reader.post("/pacs/pull", data={"study": "1.2.3.404"}).json()["detail"]


def test_a_silent_or_absent_pacs_gets_a_clear_error(reader, site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site.settings.pacs_url, site.settings.pacs_timeout = f"http://127.0.0.1:{silent.getsockname()[1]}", 0.2
        assert "did not answer" in reader.post("/pacs/search").json()["detail"]
    assert "can't be reached" in reader.post("/pacs/search").json()["detail"]


@pytest.mark.parametrize(("follows_offset", "found"), [(True, 5), (False, 2)])
def test_a_search_follows_short_pages_and_always_ends(reader, site, follows_offset, found):
    studies = [{"0020000D": {"vr": "UI", "Value": [f"1.2.{number}"]}} for number in range(5)]

    def answer(_, query):
        page = studies[int(query["offset"]) * follows_offset :][:2]
        return (200, page) if page else (204, b"")

    with mock_server(answer) as site.settings.pacs_url:
        assert len(reader.page("/pacs/search", {}).select("button")) == found


@pytest.mark.parametrize(("reply", "words"), [((401, b""), "AUTHORIZATION"), ((200, b"<html>"), "not DICOMweb")])
def test_a_refusal_or_a_wrong_address_is_named(reader, site, reply, words):
    with mock_server(lambda *_: reply) as site.settings.pacs_url:
        assert words in reader.post("/pacs/search").json()["detail"]
