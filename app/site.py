"""One installation: its settings, folder, database and model."""

from functools import cached_property
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import sessionmaker

from app.settings import Settings
from app.store.database import NoDatabase, open_database
from app.store.files import DATABASE, DataFolder
from app.store.room import Room
from app.store.tables import Image
from ml.bundles import Bundle, load_bundle
from ml.errors import InputError

type Create = Literal["never", "if new", "always"]


class Site:
    def __init__(self, settings: Settings, create: Create = "if new") -> None:
        """A folder that has held a site never quietly becomes an empty one."""
        self.settings, self.folder = settings, DataFolder(settings.data_dir)
        root, used = self.folder.root, self.folder.originals.is_dir()
        creating = create == "always" or (create == "if new" and not used)
        if creating:
            self.folder.make_root()
        elif not used:
            raise InputError(f"{root} is not a MammoLens data folder. Check --data-dir, or start one with `serve`.")
        url = settings.database_url.get_secret_value() if settings.database_url else f"sqlite:///{root / DATABASE}"
        try:
            self.engine = open_database(url, create=creating)
        except NoDatabase as error:
            raise InputError(
                f"{error} {root} has held a site or an unfinished backup, so no new one was started. "
                "Check MAMMOLENS_DATABASE_URL, restore a backup, or choose another --data-dir."
            ) from error
        self.session = sessionmaker(self.engine, expire_on_commit=False)
        with self.session() as db:
            if not used and db.scalar(select(Image.id).limit(1)):
                raise InputError(f"The database has cases, but {root} has no folder of originals. Check --data-dir.")
        self.folder.make()
        self.room = Room(root)

    @cached_property
    def bundle(self) -> Bundle:
        return load_bundle(self.settings.model)
