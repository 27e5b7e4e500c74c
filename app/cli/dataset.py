"""`dataset`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import ACTOR, DataDir, Dataset, Model, Split, open_site

datasets = typer.Typer(help="Work with dataset folders and the atlas's pictures.", no_args_is_help=True)


@datasets.command()
def teach(
    dataset: Dataset,
    name: Annotated[str | None, typer.Option(help="[default: the folder's name]")] = None,
    split: Split = "test",
    count: Annotated[int, typer.Option(min=1, help="How many patients to draw.")] = 20,
    data_dir: DataDir = None,
    model: Model = None,
) -> None:
    """Import a dataset folder as a teaching set of shuffled blind cases."""
    from app.teaching.sets import import_set

    site = open_site(data_dir=data_dir, model=model)
    with site.session() as db:
        made = import_set(site, db, dataset, name or dataset.resolve().name, ACTOR, split=split, count=count)
    print(f"Made {made} cases. Open Teaching in the app.")


@datasets.command()
def fetch(
    url: Annotated[
        str, typer.Option(help="TCIA's public API.")
    ] = "https://services.cancerimagingarchive.net/nbia-api/services/v1",
    data_dir: DataDir = None,
    model: Model = None,
) -> None:
    """Download pictures of the atlas's lesions from The Cancer Imaging Archive. Run it again to resume."""
    from app.intake.tcia import fetch_pictures

    fetched, failures = fetch_pictures(open_site(data_dir=data_dir, model=model), url)
    print("\n".join([*failures, f"Fetched {fetched} pictures; {len(failures)} failed."]))
    raise typer.Exit(bool(failures))


@datasets.command("import")
def import_download(
    source: Annotated[Literal["cbis-ddsm"], typer.Argument(help="Which dataset it is.")],
    download: Annotated[
        Path, typer.Argument(help="TCIA's DICOM tree, with its four CSV files.", exists=True, file_okay=False)
    ],
    out: Annotated[
        Path, typer.Option(help="The dataset folder to write. A run that was stopped resumes.", file_okay=False)
    ],
    workers: Annotated[int, typer.Option(min=1, max=64)] = 4,
) -> None:
    """Turn a download of CBIS-DDSM into a dataset folder at full resolution."""
    from ml.datasets.cbis_ddsm import import_cbis_ddsm

    result = import_cbis_ddsm(download, out, workers)
    for message in result.skipped:
        print(f"Skipped {message}")
    print(
        f"Imported {result.images} images of {source} with {result.lesions} lesions, and skipped {len(result.skipped)}."
    )
    raise typer.Exit(not result.images)
