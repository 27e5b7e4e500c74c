"""After a delete, or a crash and a restart, no file holds the patient. A full disk stops neither reading nor that."""

import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from sqlalchemy import event, text

from app.access import accounts
from app.backups import verification
from app.cases import custody, deletion
from app.settings import Settings
from app.site import Site
from app.store import scrubbing
from app.store.tables import Case
from tests.support.images import dicom, on_mass, png

CRASH = """
import os, sys
from pathlib import Path
from sqlalchemy import select
from app.cases import custody, deletion
from app.intake import filing
from app.intake.sources import Source
from app.settings import Settings
from app.site import Site
from app.store.tables import Case, User

site = Site(Settings(data_dir=sys.argv[1], database_url=sys.argv[2] or None))
with site.session() as db:
    if sys.argv[3] == "upload":
        filing._Upload.finish = lambda self: os._exit(9)
        filing.receive(site, db, [Source.of_path(Path(sys.argv[4]))], "test")
    else:
        custody.forget_unused = lambda *_: os._exit(9)
        deletion.remove(site, db, db.scalar(select(Case)), db.scalar(select(User)))
"""


def holding(site, name):
    files = [path for path in site.folder.root.rglob("*") if path.is_file()]
    return [path.name for path in files if name.lower().encode() in path.read_bytes().lower()]


def test_no_file_holds_a_deleted_patient(admin, site):
    rng, cases = random.Random(0), {}
    for number in range(12):
        name = f"Zebedee{number:02}"
        cases[name] = case = admin.analysed({f"{name}.dcm": dicom(PatientName=name, PatientID=name)})
        admin.draw(case["images"][0], on_mass(), f"roi-of-{number:02}", note=name)
        admin.save_read(case, impression=name * rng.randrange(1, 200), sign=number % 2 == 0)
        admin.page("/worklist", {"text": name})
    for name in rng.sample(list(cases), len(cases)):
        assert holding(site, name)
        admin.delete(f"/api/v1/cases/{cases[name]['id']}").raise_for_status()
        assert holding(site, name) == []


@pytest.mark.parametrize("during", ["upload", "deletion"])
def test_a_restart_removes_what_a_crash_left(admin, site, tmp_path, during):
    (tmp_path / "a.dcm").write_bytes(dicom(PatientName="Zebedee"))
    if during == "deletion":
        admin.analysed({"a.dcm": (tmp_path / "a.dcm").read_bytes()})
    url = site.settings.database_url.get_secret_value() if site.settings.database_url else ""
    arguments = [site.folder.root, url, during, tmp_path / "a.dcm"]
    assert subprocess.run([sys.executable, "-c", CRASH, *arguments], check=False).returncode == 9
    assert "belongs to no case" in next(verification.problems(site)) and holding(site, "Zebedee")
    with site.folder.workspace() as in_use:
        custody.recover(site)
        assert in_use.exists()
    assert holding(site, "Zebedee") == list(verification.problems(site)) == list(site.folder.scratch.iterdir()) == []


def test_an_original_that_the_database_does_not_know_is_reported_but_never_swept(site):
    stray = site.folder.original("ab" * 32)
    stray.parent.mkdir()
    stray.write_bytes(b"perhaps the database is the wrong one")
    custody.recover(site)
    assert stray.exists() and verification.strays(site) == [stray.name]


def test_a_full_disk_refuses_new_images_and_health_says_so(reader, site, monkeypatch):
    case = reader.analysed()
    assert reader.get("/healthz").status_code == 200 and site.room.reserve.exists()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert reader.get("/healthz").json() == {"status": "disk full"} and not site.room.reserve.exists()
    assert reader.send_files({"R-CC.png": png("R")}).status_code == 507 and "disk is full" in reader.page("/").text
    assert reader.delete(f"/api/v1/cases/{case['id']}").status_code == 204


def test_reading_goes_on_when_nothing_at_all_can_be_written(reader, person, site):
    case, newcomer = reader.analysed(), person("newcomer")

    @event.listens_for(site.engine, "do_execute")
    def refuse(cursor, statement, parameters, context):
        if not statement.startswith("SELECT"):
            raise site.engine.dialect.loaded_dbapi.OperationalError("No space left on device")

    image, base = case["images"][0]["id"], f"/cases/{case['id']}"
    for url in ("/", "/api/v1/cases", base, f"/api/v1{base}", f"/images/{image}/pixels", f"/api/v1{base}/report.pdf"):
        assert newcomer.get(url).status_code == 200, url
    assert newcomer.save_read(case).status_code == 507 and newcomer.get("/healthz").status_code == 503


@pytest.mark.parametrize("quick_bytes", [2**30, 0], ids=["at once", "at the next start"])
def test_the_database_is_rebuilt_after_a_deletion(tmp_path, monkeypatch, quick_bytes):
    monkeypatch.setattr(scrubbing, "QUICK_BYTES", quick_bytes)
    site = Site(Settings(data_dir=tmp_path / "data", database_url=None))
    with site.session() as db:
        administrator, case = accounts.create(db, "admin", None, admin=True), Case(title="Zebedee " * 2000)
        db.add(case)
        db.commit()
        db.execute(text("PRAGMA secure_delete=OFF"))  # So that every page keeps its scraps.
        deletion.remove(site, db, case, administrator)
    assert bool(holding(site, "Zebedee")) == (quick_bytes == 0)
    custody.recover(site, starting=True)
    assert holding(site, "Zebedee") == []
