"""Options that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from app.site import Create, Site

ACTOR = "(command line)"
DataDir = Annotated[Path | None, typer.Option(help="The data folder. [default: data]")]
Model = Annotated[
    Path | None, typer.Option(envvar="MAMMOLENS_MODEL", help="A bundle to use in place of the shipped model.")
]
Dataset = Annotated[Path, typer.Argument(help="A dataset folder.", exists=True, file_okay=False)]
Pictures = Annotated[
    Path | None, typer.Option(help="A dataset folder, for pictures of the atlas's cases.", exists=True, file_okay=False)
]
Split = Annotated[str, typer.Option(help="train, val, test or all.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")]


def open_site(create: Create = "never", **flags: Any) -> Site:
    from app.logs import start_logging
    from app.settings import settings_from
    from app.site import Site

    start_logging()
    return Site(settings_from(**flags), create)


def show(result: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, allow_nan=False))
    else:
        _outline(result, "")


def _outline(result: dict[str, Any], indent: str) -> None:
    from app.templating import estimate

    for key, value in result.items():
        name = indent + key.replace("_", " ")
        if isinstance(value, dict) and "low" in value:
            if value["value"] is not None:
                print(f"{name}: {estimate(value)}, n = {value['count']}")
        elif isinstance(value, dict) and value and key not in ("curves", "groups"):
            print(name)
            _outline(value, indent + "  ")
        elif isinstance(value, str | int | float):
            print(f"{name}: {value}")
