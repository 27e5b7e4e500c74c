"""Copying rows and originals from one site to another."""

import hashlib
import os

from sqlalchemy import Engine, Integer, delete, func, select

from app.store.files import DataFolder
from app.store.tables import Base, Lock


def copy_original(source: DataFolder, target: DataFolder, digest: str) -> str:
    """Returns what is wrong with the source's file, which is then not copied; empty if it is sound."""
    with target.workspace() as folder:
        copied = hashlib.sha256()
        try:
            with source.original(digest).open("rb") as original, (folder / digest).open("wb") as file:
                while chunk := original.read(2**20):
                    copied.update(chunk)
                    file.write(chunk)
                file.flush()
                os.fsync(file.fileno())
        except FileNotFoundError:
            return "is missing"
        if copied.hexdigest() != digest:
            return "does not match its hash"
        target.keep(folder / digest, digest)
    return ""


def copy_rows(source: Engine, target: Engine) -> None:
    with source.connect() as reading, target.begin() as writing:
        snapshot = "BEGIN" if source.dialect.name == "sqlite" else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        reading.exec_driver_sql(snapshot)
        writing.execute(delete(Lock))
        for table in Base.metadata.sorted_tables:
            for rows in reading.execute(select(table).execution_options(yield_per=200)).mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in rows])
            if target.dialect.name == "postgresql" and "id" in table.c and isinstance(table.c.id.type, Integer):
                writing.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
                )
