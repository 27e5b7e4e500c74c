import pytest
from sqlalchemy import select

from app.access import accounts
from app.backups import verification
from app.backups.backup import back_up
from app.backups.restoring import restore
from app.settings import Settings
from app.site import Site
from app.store.tables import Base
from ml.errors import InputError
from tests.support.images import dicom, png
from tests.support.machine import new_database


@pytest.fixture
def elsewhere(tmp_path):
    return Settings(data_dir=tmp_path / "new", database_url=new_database())


def rows(site):
    with site.engine.connect() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in Base.metadata.sorted_tables
            if table.name != "audit"
        }


def truncate(folder, content):
    (path,) = (path for path in (folder / "originals").glob("*/*") if path.read_bytes() == content)
    path.write_bytes(content[:5000])


def test_a_backup_restores_every_row_and_file(admin, site, tmp_path, elsewhere):
    case = admin.analysed()
    admin.draw(case["images"][0], [[1, 1], [50, 50]], note="kept")
    admin.record_truth(case, "L", "malignant")
    admin.save_read(case, sign=True)
    assert back_up(site, tmp_path / "backup", "test").cases == 1
    assert restore(tmp_path / "backup", elsewhere, "test").problems == []
    restored = Site(elsewhere, "never")
    assert rows(restored) == rows(site) and list(verification.problems(restored)) == []
    with restored.session.begin() as db:
        assert accounts.create(db, "newcomer", None).id == 2
    with pytest.raises(InputError, match="already holds"):
        restore(tmp_path / "backup", elsewhere, "test")
    assert "backed up 1 cases" in admin.page("/admin/audit").text


def test_a_damaged_original_is_named_at_every_step_and_all_else_is_saved(admin, site, tmp_path, elsewhere):
    damaged, sound = admin.analysed(), admin.analysed({"L-CC.png": png(mass="")})
    admin.record_truth(damaged, "L", "malignant")
    truncate(site.folder.root, png())
    refusal = admin.get("/admin/dataset.zip")
    assert refusal.status_code == 409 and damaged["id"] in refusal.text
    for (problem,) in (
        verification.problems(site),
        back_up(site, tmp_path / "backup", "test").problems,
        verification.problems(Site(Settings(data_dir=tmp_path / "backup", database_url=None), "never")),
        restore(tmp_path / "backup", elsewhere, "test").problems,
    ):
        assert damaged["id"] in problem and sound["id"] not in problem
    restored = Site(elsewhere, "never")
    assert rows(restored)["cases"] == rows(site)["cases"] and len(restored.folder.stored_digests()) == 1


@pytest.mark.parametrize("damage", ["unfinished", "emptied", "overwritten"])
def test_a_backup_with_no_sound_database_restores_nothing(reader, site, tmp_path, elsewhere, damage):
    back_up(site, tmp_path / "backup", "test")
    database = tmp_path / "backup" / "mammolens.sqlite"
    if damage == "unfinished":
        database.rename(database.with_name("unfinished.sqlite"))
    else:
        database.write_bytes(b"" if damage == "emptied" else b"rot" * 4096)
    with pytest.raises(InputError, match="database"):
        Site(Settings(data_dir=tmp_path / "backup", database_url=None), "never")
    with pytest.raises(InputError, match=r"not a finished backup|0 bytes|not a database"):
        restore(tmp_path / "backup", elsewhere, "test")
    assert list(elsewhere.data_dir.iterdir()) == []


def test_a_second_backup_copies_what_is_new_or_has_rotted_and_drops_what_was_deleted(reader, site, tmp_path):
    folder = tmp_path / "backup"
    deleted = reader.analysed({"a.dcm": dicom(PatientName="Zebedee")})
    reader.analysed()
    assert [back_up(site, folder, "test").originals for _ in range(2)] == [2, 0]
    reader.delete(f"/api/v1/cases/{deleted['id']}")
    reader.analysed({"L-CC.png": png(mass="")})
    truncate(folder, png())
    done = back_up(site, folder, "test")
    assert (done.cases, done.originals, done.problems) == (2, 2, [])
    assert not [path for path in folder.rglob("*") if path.is_file() and b"Zebedee" in path.read_bytes()]


def test_a_backup_never_overwrites_what_the_site_does_not_hold(reader, site, tmp_path, elsewhere):
    reader.analysed()
    back_up(site, tmp_path / "backup", "test")
    for source, target in ((Site(elsewhere), tmp_path / "backup"), (site, site.folder.root), (site, tmp_path)):
        with pytest.raises(InputError, match="Back up into"):
            back_up(source, target, "test")
