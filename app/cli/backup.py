"""`backup`, `restore` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import ACTOR, DataDir, Model, open_site
from app.wording import counted
from ml.errors import InputError

REPAIR = "Send each of those files again to repair its case."


def backup(folder: Path, data_dir: DataDir = None) -> None:
    """Copy the database and the originals into FOLDER, or bring an earlier backup there up to date."""
    from app.backups.backup import back_up

    done = back_up(open_site(data_dir=data_dir), folder, ACTOR)
    _fail_on(done.problems, f"The site's originals above are not sound. All else is backed up. {REPAIR}")
    print(f"Backed up {counted(done.cases, 'case')} to {folder}, copying {counted(done.originals, 'new original')}.")


def restore(folder: Path, data_dir: DataDir = None) -> None:
    """Restore all that is sound of the backup in FOLDER into an empty site, and list the rest."""
    from app.backups import restoring
    from app.settings import settings_from

    done = restoring.restore(folder, settings_from(data_dir=data_dir), ACTOR)
    _fail_on(done.problems, f"The backup is damaged. Every record was saved, but not the originals above. {REPAIR}")
    print(f"Restored {counted(done.cases, 'case')}.")


def verify(
    data_dir: DataDir = None,
    model: Model = None,
    remove_strays: Annotated[bool, typer.Option(help="Delete the originals that belong to no case.")] = False,
) -> None:
    """Check the database, every original and the model."""
    from app.backups import verification
    from app.cases import custody

    site = open_site(data_dir=data_dir, model=model)
    if remove_strays:
        with site.session() as db:
            removed = custody.forget_unused(site, db, verification.strays(site))
        print(f"Deleted {counted(len(removed), 'stray original')}.")
    _fail_on(list(verification.problems(site)), "The site has the problems above.")
    print(f"The database, every original and model {site.bundle.id} are sound.")


def _fail_on(problems: list[str], summary: str) -> None:
    if problems:
        print("\n".join(problems))
        raise InputError(summary)
