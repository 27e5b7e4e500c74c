import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from app.cli import cli
from app.settings import Settings
from app.site import Site
from app.store.tables import Base
from ml.errors import InputError


def test_the_migrations_build_the_schema_that_the_code_uses(site):
    with site.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_newer_schema_is_refused(site):
    with site.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer MammoLens"):
        Site(site.settings)


@pytest.mark.parametrize("loss", ["deleted", "emptied"])
@pytest.mark.parametrize("command", ["verify", "backup copy", "serve --port 0", "token new", "worker"])
def test_a_site_that_has_lost_its_database_never_starts_empty(tmp_path, monkeypatch, command, loss):
    monkeypatch.chdir(tmp_path)
    Site(Settings()).engine.dispose()
    database = tmp_path / "data" / "mammolens.sqlite"
    database.unlink() if loss == "deleted" else database.write_bytes(b"")
    with pytest.raises(InputError, match="is missing" if loss == "deleted" else "0 bytes"):
        cli(command.split(), standalone_mode=False)
    assert not (database.exists() and database.stat().st_size) and not (tmp_path / "copy").exists()


@pytest.mark.parametrize("command", ["verify", "backup copy", "worker", "dataset fetch --url http://127.0.0.1:1"])
def test_only_serve_token_and_user_make_a_site(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not a MammoLens data folder"):
        cli(command.split(), standalone_mode=False)
    assert list(tmp_path.iterdir()) == []


def test_someone_elses_cache_is_never_taken_over(tmp_path):
    (tmp_path / "cache").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        Site(Settings(data_dir=tmp_path))
