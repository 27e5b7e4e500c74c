"""`backup`, `restore` and `verify`."""

from pathlib import Path

import typer

from app.cli.options import DataDir, Model, open_site


def backup(folder: Path, data_dir: DataDir = None) -> None:
    """Copy the database and the originals into a new FOLDER. The server can keep running."""
    from app.backups.backup import back_up

    print(f"Backed up {back_up(open_site(data_dir=data_dir, existing=True), folder)} cases to {folder}.")


def restore(folder: Path, data_dir: DataDir = None) -> None:
    """Check the backup in FOLDER, and restore it into an empty site."""
    from app.backups import backup

    backup.restore(folder, open_site(data_dir=data_dir))
    print("Restored.")


def verify(data_dir: DataDir = None, model: Model = None) -> None:
    """Check the database, every original and the model."""
    from app.backups.backup import problems

    site = open_site(data_dir=data_dir, model=model, existing=True)
    if found := list(problems(site.engine, site.folder)):
        print("\n".join(found))
        raise typer.Exit(1)
    print(f"The database, every original and model {site.bundle.id} are sound.")
