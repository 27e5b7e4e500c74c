"""One installation: its settings, folder, database and model."""

from functools import cached_property

from sqlalchemy.orm import sessionmaker

from app.settings import Settings
from app.store.database import open_database
from app.store.files import DATABASE, DataFolder
from ml.bundles import Bundle, load_bundle


class Site:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = DataFolder(settings.data_dir)
        url = settings.database_url
        self.engine = open_database(url.get_secret_value() if url else f"sqlite:///{self.folder.root / DATABASE}")
        self.session = sessionmaker(self.engine, expire_on_commit=False)

    @cached_property
    def bundle(self) -> Bundle:
        return load_bundle(self.settings.model)
