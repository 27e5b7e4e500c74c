"""`serve` and `worker`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DataDir, Model, Pictures, open_site


def serve(
    host: Annotated[
        str | None, typer.Option(help="Beyond loopback, TLS or --public-url is needed. [default: 127.0.0.1]")
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 8000]")] = None,
    data_dir: DataDir = None,
    model: Model = None,
    dataset: Pictures = None,
    public_url: Annotated[
        str | None, typer.Option(help="The address that readers open, such as your TLS proxy's.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(exists=True, dir_okay=False)] = None,
    tls_key: Annotated[Path | None, typer.Option(exists=True, dir_okay=False)] = None,
    workers: Annotated[
        int | None, typer.Option(min=0, help="Worker processes to run; 0 if they run elsewhere. [default: 1]")
    ] = None,
    dicom_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Receive C-STORE on this port.")] = None,
    dicom_caller: Annotated[
        list[str] | None, typer.Option(help="An AE title that may send. Repeat it for each.")
    ] = None,
) -> None:
    """Run the web app and its worker."""
    from app.web.server import run

    site = open_site(
        "if new",
        host=host,
        port=port,
        data_dir=data_dir,
        model=model,
        dataset=dataset,
        public_url=public_url,
        tls_cert=tls_cert,
        tls_key=tls_key,
        workers=workers,
        dicom_port=dicom_port,
        dicom_callers=dicom_caller or None,
    )
    with suppress(KeyboardInterrupt):
        run(site)


def worker(
    data_dir: DataDir = None,
    model: Model = None,
    dataset: Pictures = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Analyse queued images. `serve` runs one; start more to scale out."""
    with suppress(KeyboardInterrupt):
        from app.worker.loop import work
        from app.worker.supervisor import exit_with_supervisor

        if supervised:
            exit_with_supervisor()
        work(open_site(data_dir=data_dir, model=model, dataset=dataset))
