import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select

from app.access import accounts
from app.backups import backup
from app.settings import Settings
from app.site import Site
from app.store.tables import Base
from ml.errors import InputError
from tests.support.machine import new_database


def rows(site):
    with site.engine.connect() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in Base.metadata.sorted_tables
        }


def test_the_migrations_build_the_schema_that_the_code_uses(site):
    with site.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_newer_schema_is_refused(site):
    with site.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer MammoLens"):
        Site(site.settings)


def test_a_backup_restores_every_row_and_file(reader, site, tmp_path):
    case = reader.analysed()
    reader.draw(case["images"][0], [[1, 1], [50, 50]], note="kept")
    reader.save_read(case, sign=True)
    assert backup.back_up(site, tmp_path / "backup") == 1
    restored = Site(Settings(data_dir=tmp_path / "new", database_url=new_database()))
    backup.restore(tmp_path / "backup", restored)
    assert rows(restored) == rows(site) and list(backup.problems(restored.engine, restored.folder)) == []
    with restored.session.begin() as db:
        assert accounts.create(db, "newcomer", None).id == 2
    with pytest.raises(InputError, match="already holds"):
        backup.restore(tmp_path / "backup", restored)


def test_a_changed_original_is_found_and_never_restored(reader, site, tmp_path):
    case = reader.analysed()
    next(path for path in site.folder.originals.rglob("*") if path.is_file()).write_bytes(b"rot")
    (problem,) = backup.problems(site.engine, site.folder)
    assert case["id"] in problem and "does not match" in problem
    backup.back_up(site, tmp_path / "backup")
    with pytest.raises(InputError, match="backup is damaged"):
        backup.restore(tmp_path / "backup", Site(Settings(data_dir=tmp_path / "new")))


def test_someone_elses_cache_is_never_taken_over(tmp_path):
    (tmp_path / "cache").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        Site(Settings(data_dir=tmp_path))
