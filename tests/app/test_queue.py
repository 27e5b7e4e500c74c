import threading

from sqlalchemy import func, select, update

from app.jobs import queue
from app.store.columns import now
from app.store.tables import Job, Result
from app.worker import loop as worker
from tests.support.images import png
from tests.support.machine import wait_for


def test_a_readers_question_and_open_case_go_before_batch_work(reader, site):
    (image,) = reader.analysed()["images"]
    batch, opened = (reader.send_files({"L-CC.png": png()}).json()["cases"][0]["id"] for _ in range(2))
    reader.get(f"/cases/{opened}")
    reader.post(f"/api/v1/images/{image['id']}/findings", json={"points": [[200, 400]]})
    with site.session() as db:
        jobs = [queue.claim(db) for _ in range(3)]
        assert [jobs[0].stage, jobs[1].image.case_id, jobs[2].image.case_id, queue.claim(db)] == [
            "question",
            opened,
            batch,
            None,
        ]


def test_a_job_whose_lease_ran_out_is_done_once(reader, site, steps, monkeypatch):
    reader.send_files({"L-CC.png": png()})
    run = steps.run

    def overtaken(job):
        monkeypatch.undo()
        with site.session.begin() as db:
            db.execute(update(Job).values(leased_until=now()))
        assert worker.run_next(site, steps)
        return run(job)

    monkeypatch.setattr(steps, "run", overtaken)
    reader.work()
    with site.session() as db:
        assert db.scalars(select(Result.stage).order_by(Result.id)).all() == ["score", "explain"]
        assert db.scalar(select(func.count(Job.id))) == 0


def test_a_view_with_no_finding_is_finished_by_its_first_job(reader, site, steps):
    (case,) = reader.send_files({"L-CC.png": png(mass="")}).json()["cases"]
    assert worker.run_next(site, steps) and not worker.run_next(site, steps)
    found = reader.case(case["id"])
    assert found["status"] == "done" and "shap" in found["images"][0]["maps"]


def test_a_case_deleted_during_its_analysis_leaves_nothing_behind(reader, site, steps, monkeypatch):
    (case,) = reader.send_files({"L-CC.png": png()}).json()["cases"]
    read = steps.decoder.read

    def read_then_delete(*arguments):
        mammogram = read(*arguments)
        reader.delete(f"/api/v1/cases/{case['id']}")
        return mammogram

    monkeypatch.setattr(steps.decoder, "read", read_then_delete)
    reader.work()
    assert list(site.folder.cache.iterdir()) == []


def test_pixels_swept_from_the_cache_are_decoded_again(reader, site, steps):
    url = f"/images/{reader.analysed()['images'][0]['id']}/pixels"
    before = reader.get(url).content
    site.folder.sweep(0)
    assert list(site.folder.cache.iterdir()) == []
    helper = threading.Thread(target=wait_for, args=(lambda: worker.run_next(site, steps), 10))
    helper.start()
    assert reader.get(url).content == before
    helper.join()


def test_analysing_again_adds_results_and_keeps_the_old(reader, site):
    case = reader.analysed()
    reader.post(f"/cases/{case['id']}/analysis")
    reader.work()
    again = reader.case(case["id"])["images"][0]
    assert again["score"] == case["images"][0]["score"] and len(again["findings"]) == len(case["images"][0]["findings"])
    with site.session() as db:
        assert db.scalar(select(func.count(Result.id))) == 4
