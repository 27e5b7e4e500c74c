import io
from dataclasses import astuple

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader
from sqlalchemy import select

from app.store.tables import Case
from app.store.tables import Image as StoredImage
from ml.images.mammogram import Header
from tests.support.images import ELSEWHERE, breast, dicom, on_mass, png

LEFT, TOP, RIGHT, BOTTOM = astuple(breast()[1])
ON_MASS = on_mass()


def test_an_roi_on_the_mass_overlaps_every_overlay_and_one_elsewhere_does_not(reader):
    (image,) = reader.analysed({"a.dcm": dicom()})["images"]
    on, off = reader.draw(image, ON_MASS, shape="ellipse").json(), reader.draw(image, ELSEWHERE, "roi-00000002").json()
    assert on["unit"] == "mm" and set(on["overlaps"]) == {"gradcam", "lime", "shap", "consensus"}
    for method, found in on["overlaps"].items():
        assert found["dice"] > 0.25 and off["overlaps"][method]["dice"] == 0
        assert found["hausdorff"] < 40 < off["overlaps"][method]["hausdorff"]
    assert on["overlaps"]["gradcam"]["pointing"]


def test_an_roi_drawn_during_analysis_is_scored_when_the_overlays_arrive(reader, site, steps):
    from app.worker.loop import run_next

    (case,) = reader.send_files({"L-CC.png": png()}).json()["cases"]
    run_next(site, steps)
    (image,) = reader.case(case["id"])["images"]
    assert list(image["maps"]) == list(reader.draw(image, ON_MASS).json()["overlaps"]) == ["gradcam"]
    reader.work()
    assert len(reader.get(f"/api/v1/cases/{case['id']}/rois").json()["rois"][0]["overlaps"]) == 4


def test_an_roi_keeps_its_number_whatever_is_drawn_later_or_by_others(reader, person):
    case = reader.analysed({"L-CC.png": png(), "L-MLO.png": png(view="MLO", mass="")})
    first, second = case["images"]
    person("other").draw(first, ON_MASS, "roi-of-other")
    assert reader.draw(second, ON_MASS, "roi-earlier").json()["name"] == "ROI 1"
    reader.draw(first, ELSEWHERE, "roi-later")
    names = {roi["id"]: roi["name"] for roi in reader.get(f"/api/v1/cases/{case['id']}/rois").json()["rois"]}
    assert names == {"roi-of-other": "ROI 1", "roi-earlier": "ROI 1", "roi-later": "ROI 2"}
    assert "ROI 1, L MLO, reader" in reader.report_text(case)


def test_a_stale_tab_cannot_overwrite_an_roi_but_a_retry_succeeds(reader, person):
    (image,) = reader.analysed()["images"]
    assert [reader.draw(image, ON_MASS).json()["version"] for _ in range(2)] == [1, 1]
    assert reader.draw(image, ELSEWHERE, version=1).json()["version"] == 2
    assert reader.draw(image, ON_MASS, version=1).status_code == 409
    assert reader.delete(f"/api/v1/images/{image['id']}/rois/roi-00000001?version=1").status_code == 409
    assert person("other").draw(image, ON_MASS, version=2).status_code == 403


@pytest.mark.parametrize(
    ("shape", "points"),
    [("box", [[1, 1]]), ("polygon", ON_MASS), ("box", [[-9, -9], [-1, -1]]), ("freehand", [[1, 2]] * 2001)],
)
def test_an_roi_that_is_no_region_is_refused(reader, shape, points):
    assert reader.draw(reader.analysed()["images"][0], points, shape=shape).status_code == 422


def test_a_blind_read_withholds_everything_until_the_first_read(reader, admin):
    low = admin.analysed({"low/L-CC.png": png(mass="")})
    case = admin.analysed({"hidden/L-CC.png": png()}, blind=True)
    admin.save_read(case, impression="admin's opinion", sign=True)
    admin.save_read(case, impression="admin's opinion", sign=True)
    (image,) = admin.case(case["id"])["images"]
    finding, base = image["findings"][0]["id"], f"/cases/{case['id']}"
    admin.draw(image, ON_MASS, "roi-of-admin")
    admin.post(f"{base}/truth", data={"side": "L", "pathology": "malignant"})
    admin.post(f"/admin/findings/{finding}/atlas", data={"pathology": "malignant"})

    def seen():
        body, state = reader.case(case["id"]), reader.get(f"{base}/state").json()
        urls = [
            image["maps"]["lime"],
            f"/images/{image['id']}/overlays/shap",
            f"/findings/{finding}",
            f"/api/v1/findings/{finding}",
        ]
        return [
            *(reader.get(url).is_success for url in [*urls, f"/findings/{finding}/picture", "/atlas/pictures/site-1"]),
            *map(
                bool, (body["breasts"], body["truth"], "findings" in body["images"][0], state["views"][0]["findings"])
            ),
            any(read["author"] == "admin" for read in body["reads"]),
            any(roi["author"] == "admin" for roi in state["rois"]),
            any(roi["overlaps"] for roi in reader.get(f"/api/v1{base}/rois").json()["rois"]),
            bool(reader.get("/api/v1/cases").json()["cases"][0]["score"]),
            bool(reader.get(f"/atlas/marks?metric=diagnosis&case={case['id']}").json()),
            reader.page("/worklist", {"sort": "score"}).a.text == "hidden",
            "Finding 1" in reader.page(f"{base}/findings").text,
            "Grad-CAM" in reader.page(f"{base}/overlaps").text,
            "malignant" in reader.page(f"{base}/truth").text,
            case["id"] in reader.get("/agreement.csv?everything=true").text,
            "Finding 1" in reader.report_text(case),
        ]

    assert low["images"][0]["score"] < image["score"]
    assert not reader.draw(image, ON_MASS).json()["saw_model"]
    assert not any(seen())
    assert reader.save_read(case, birads_left="").status_code == 422
    reader.save_read(case, birads_left="2")
    assert all(seen())
    reader.save_read(case, birads_left="5")
    reads = [
        (read["kind"], read["birads_left"]) for read in reader.case(case["id"])["reads"] if read["author"] == "reader"
    ]
    assert reads == [("blind", "2"), ("read", "5")]
    assert reader.draw(image, ON_MASS, version=1, note="only a note").json()["saw_model"]


def test_signing_freezes_the_read_and_a_late_view_does_not_change_it(reader):
    study = {"StudyInstanceUID": "1.2.3", "PatientID": "A1"}
    case = reader.analysed({"a.dcm": dicom(breast(mass="")[0], **study)})
    reader.draw(case["images"][0], ON_MASS)
    reader.save_read(case, impression="first words", sign=True)
    assert reader.post(f"/cases/{case['id']}/read", data={"birads_left": "1"}).status_code == 409
    assert reader.draw(case["images"][0], ELSEWHERE, version=1).status_code == 403
    later = reader.analysed({"b.dcm": dicom(breast(view="MLO")[0], ViewPosition="MLO", **study)})
    assert later["id"] == case["id"] and later["breasts"][0]["score"] > case["breasts"][0]["score"]
    assert f"Scores at signing: L {case['breasts'][0]['score']:.2f}" in reader.page(f"/cases/{case['id']}/read").text
    reader.save_read(case, impression="second thoughts")
    reads = [(read["kind"], read["impression"], read["signed"]) for read in reader.case(case["id"])["reads"]]
    assert reads == [("read", "first words", True), ("addendum", "second thoughts", True)]


def test_explain_here_scores_any_spot_in_the_breast(reader):
    (image,) = reader.analysed()["images"]
    on, off, outside = (reader.ask(image, at) for at in (image["findings"][0]["centre"], [120, 580], [630, 10]))
    assert on["score"] == pytest.approx(image["score"], abs=0.01) and on["explained"]
    assert off["score"] < on["score"] / 2 and len(off["neighbours"]) == 10
    assert "outside the breast" in outside["error"]
    assert "Spot 2" in reader.page(f"/findings/{off['id']}").text


def test_pixels_are_lossless_and_windowed_at_full_depth(reader):
    (image,) = reader.analysed({"a.dcm": dicom(WindowCenter=2048, WindowWidth=4096)})["images"]
    stored = breast()[0][400:440, 200:260]
    black = int(stored.min())
    query = {"left": 200, "top": 400, "right": 260, "bottom": 440, "black": black / 4095, "white": (black + 255) / 4095}
    shown = np.asarray(Image.open(io.BytesIO(reader.get(f"/images/{image['id']}/pixels", params=query).content)))
    assert np.array_equal(shown, (stored - black).clip(0, 255))


def test_the_report_keeps_text_as_text_and_can_leave_identifiers_out(reader):
    case = reader.analysed({"a.dcm": dicom(PatientName="山田^Bịnh", PatientID="ID-777")})
    markup = '#panic("x") *bold* $x$'
    reader.draw(case["images"][0], ON_MASS, note=markup)
    reader.save_read(case, impression="Mrs Bịnh has a mass")
    text = reader.report_text(case)
    for expected in (
        "山田",
        "ID-777",
        markup,
        "Not a medical device",
        "calcifications",
        case["images"][0]["model"],
        "BI-RADS 4B",
    ):
        assert expected in text
    anonymous = reader.report_text(case, "?anonymous=true")
    assert "Finding 1" in anonymous and not any(
        word in anonymous for word in ("山田", "Bịnh", "ID-777", "2026-03-01", case["id"])
    )


def test_the_anonymous_report_has_no_burnt_in_label(reader):
    pixels = breast()[0].copy()
    pixels[20:50, 520:620] = 4095
    case = reader.analysed({"a.dcm": dicom(pixels)})
    for query, visible in (("", True), ("?anonymous=true", False)):
        page = PdfReader(io.BytesIO(reader.get(f"/api/v1/cases/{case['id']}/report.pdf{query}").content)).pages[0]
        view = np.asarray(max((item.image for item in page.images), key=lambda picture: picture.height))
        assert (view[:80, -150:].max() > 200) == visible


def test_the_agreement_table_is_of_blind_rois_and_holds_no_formula(reader):
    blind, open_case = reader.analysed(blind=True), reader.analysed({"L-CC.png": png(mass="")})
    reader.draw(blind["images"][0], ON_MASS, note="=1+1")
    reader.draw(open_case["images"][0], ON_MASS, "roi-00000002")
    reader.save_read(blind, density="c")
    rows = reader.table("/agreement.csv?identified=true")
    assert {(row["case"], row["note"], row["density"]) for row in rows} == {(blind["id"], "'=1+1", "c")}
    assert reader.page("/agreement").select_one(f"a[href^='/cases/{blind['id']}']")


def test_only_known_truth_is_exported_as_a_dataset(admin, tmp_path):
    case = admin.analysed({"L-CC.png": png(), "R-CC.png": png("R", mass="")})
    admin.draw(case["images"][0], ON_MASS, birads="5")
    admin.draw(case["images"][0], ELSEWHERE, "roi-00000002", birads="2")
    admin.save_read(case, birads_right="1", sign=True)
    assert admin.get("/admin/dataset.zip").status_code == 404
    url = f"/cases/{case['id']}/truth"
    assert admin.post(url, data={"side": "R", "pathology": "benign", "source": "follow-up"}).status_code == 422
    admin.post(url, data={"side": "L", "pathology": "malignant", "malignant_rois": ["roi-00000001"]})
    (image,) = admin.dataset(tmp_path / "out")
    (lesion,) = image.lesions
    assert (image.side, image.malignant, image.path.read_bytes()) == ("L", True, png())
    assert (lesion.malignant, lesion.box) == (True, breast()[1])
    assert lesion.mask((640, 832)).sum() == (RIGHT - LEFT) * (BOTTOM - TOP)


def test_the_worklist_searches_sorts_and_pages_without_losing_a_case(reader, site):
    with site.session.begin() as db:
        for n in range(60):
            db.add(
                Case(
                    title=f"Case {n}",
                    search_text=f"case {n}%",
                    status="done",
                    score=n / 100 if n % 2 else None,
                )
            )
        blind = db.scalar(select(Case).filter_by(title="Case 59"))
        blind.blind = True
        db.add(StoredImage(case=blind, digest="0", name="view", width=1, height=1, header=Header()))

    def titles(**query):
        return [link.text for link in reader.page("/worklist", query).select("td a")]

    ranked = [title for page in (1, 2, 3) for title in titles(sort="score", page=page)]
    assert ranked[:29] == [f"Case {n}" for n in range(57, 0, -2)] and len(set(ranked)) == len(ranked) == 60
    assert titles(text="CASE 17%") == ["Case 17"] and titles(text="_") == titles(status="failed") == []
    url, listed = "/api/v1/cases?limit=25", []
    while url:
        body = reader.get(url).json()
        url, listed = body["next"], listed + [case["id"] for case in body["cases"]]
    assert len(set(listed)) == len(listed) == 60


def test_a_patients_other_studies_are_linked(reader):
    old, new = (reader.analysed({"a.dcm": dicom(PatientID="A1", StudyDate=date)}) for date in ("20240101", "20260101"))
    assert reader.page(f"/cases/{new['id']}").select_one("[data-prior]")["data-prior"] == old["id"]
